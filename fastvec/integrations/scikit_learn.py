"""A scikit-learn transformer from texts to pooled word vectors."""

import copy
import os
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from fastvec._utils.imports import import_extra
from fastvec.data.reading import Tokenize
from fastvec.integrations.pooling import TextPooler, Texts, warn_if_mostly_unknown
from fastvec.io.migrations import FORMAT_VERSION, State
from fastvec.io.paths import PathLike
from fastvec.io.serialization import PICKLE_VERSION_KEY
from fastvec.models.loading import HasVectors, load_vectors

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin  # noqa: E402
from sklearn.utils import Tags  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402


@dataclass(eq=False, repr=False)
class TextEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`TextPooler` as a step of a scikit-learn pipeline. Needs the `sklearn` extra.

    Parameters
    ----------
    vectors : KeyedVectors, model or path
        Dense word vectors. A path is loaded by `fit`. Clones share the vectors.
    weighting, tokenize, pre_normalize, post_normalize, smoothing, components, workers
        See `TextPooler`.

    Attributes
    ----------
    pooler_ : TextPooler
        The fitted pooler.
    """

    vectors: HasVectors | PathLike | None = None
    weighting: str = "mean"
    _: KW_ONLY
    tokenize: Tokenize | None = None
    pre_normalize: bool = True
    post_normalize: bool = False
    smoothing: float = 1e-3
    components: int = 1
    workers: int | None = None

    def fit(self, X: Texts, y: object = None) -> Self:
        """Learns the word weights.

        Parameters
        ----------
        X : iterable of str, iterable of token lists, Corpus, or a table with one column
        y : ignored

        Returns
        -------
        TextEmbedder
            This object.
        """
        self.pooler_ = self._create_pooler().fit(_extract_texts(X))
        return self

    def fit_transform(self, X: Texts, y: object = None) -> np.ndarray:
        """Learns the word weights from `X`, and pools it.

        Parameters
        ----------
        X : iterable of str, iterable of token lists, Corpus, or a table with one column
        y : ignored

        Returns
        -------
        ndarray of float32, shape (text_count, vector_size)
        """
        pooler = self._create_pooler()
        pooled = pooler.fit_pool(_extract_texts(X))
        warn_if_mostly_unknown(pooled.coverage, pooled.token_count)
        self.pooler_ = pooler
        return pooled.vectors

    def transform(self, X: Texts) -> np.ndarray:
        """Pools texts with the fitted weights.

        Parameters
        ----------
        X : iterable of str, iterable of token lists, Corpus, or a table with one column

        Returns
        -------
        ndarray of float32, shape (text_count, vector_size)

        Raises
        ------
        NotFittedError
            If `fit` was not called.
        """
        check_is_fitted(self)
        return self.pooler_.pool(_extract_texts(X)).vectors

    @property
    def _n_features_out(self) -> int:
        return self.pooler_.wv.vector_size

    def _create_pooler(self) -> TextPooler:
        options = self.get_params(deep=False)
        if isinstance(self.vectors, str | os.PathLike):
            options["vectors"] = load_vectors(self.vectors)
        return TextPooler(**options)

    def __getstate__(self) -> State:
        return super().__getstate__() | {PICKLE_VERSION_KEY: FORMAT_VERSION}

    def __setstate__(self, state: State) -> None:
        # In a pickle without a version, "words" is the rule that is now named "words-v1".
        if state.pop(PICKLE_VERSION_KEY, None) is None and state["tokenize"] == "words":
            state["tokenize"] = "words-v1"
        super().__setstate__(state)

    def __sklearn_clone__(self) -> Self:
        """Shares the read-only vectors, which a parameter search would otherwise copy for each fit."""
        template = copy.copy(self)
        template.vectors = None
        return super(TextEmbedder, template).__sklearn_clone__().set_params(vectors=self.vectors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _extract_texts(X: Texts) -> Texts:
    """`ColumnTransformer` passes a column as a table of width 1."""
    return np.asarray(X, object)[:, 0] if getattr(X, "shape", ())[1:] == (1,) else X
