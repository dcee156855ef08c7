"""Paragraph vectors (PV-DM and PV-DBOW), with gensim's API."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from fastvec._utils.validation import validate_choice
from fastvec.data.corpus import SPLIT_HINT, Corpus, CorpusFile, Sentence, Sentences, as_corpus
from fastvec.data.documents import Document, TaggedBrownCorpus, TaggedDocument, TaggedLineDocument
from fastvec.data.reading import Tokenize
from fastvec.data.vocabulary import NoWordsError, Vocabulary
from fastvec.io.atomic import atomic_write_all
from fastvec.io.migrations import State
from fastvec.io.paths import PathLike, PathOrFile
from fastvec.models.config import Option, Word2VecConfig, mark_default
from fastvec.models.inference import MAX_SHORT_TOKENS, FitterPool, infer_documents
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.tags import TagCounts, add_tags, count_tags
from fastvec.models.vocabulary import BYTES_PER_KEY
from fastvec.models.weights import ModelWeights
from fastvec.models.word2vec import (
    ALPHA,
    FAST_VERSION,
    MAX_WORDS_IN_BATCH,
    NEGATIVE,
    NS_EXPONENT,
    WEIGHT_DECAY,
    WINDOW,
    Word2Vec,
)
from fastvec.utils import TrimRule
from fastvec.vectors.normalization import compute_cosines
from fastvec.vectors.protocols import Key

__all__ = ["FAST_VERSION", "Doc2Vec", "TaggedBrownCorpus", "TaggedDocument", "TaggedLineDocument"]

DM, DBOW_WORDS, EPOCHS = map(mark_default, (1, 0, 10))


class Doc2Vec(Word2Vec):
    """Document vectors from PV-DM or PV-DBOW. Trains at once if given `documents` or `corpus_file`.

    Parameters
    ----------
    documents : iterable of TaggedDocument or Corpus, optional
        The training documents. Those of a Corpus are tagged 0, 1, 2 and so on.
    corpus_file : path, list of paths or Corpus, optional
        Text with one document a line, tagged by line index, in place of `documents`.
    vector_size : int
        The number of dimensions.
    dm_mean : {0, 1}, optional
        1 averages PV-DM's tag and context vectors, 0 sums them. It replaces `cbow_mean`.
    dm : {0, 1}
        1 for PV-DM, 0 for PV-DBOW.
    dbow_words : {0, 1}
        1 trains skip-gram word vectors together with PV-DBOW.
    dm_concat, dm_tag_count, dv_mapfile
        Not supported: only the defaults are accepted.
    dv : KeyedVectors, optional
        The object to hold the document vectors.
    window : int
        The maximum distance between a word and its context words. PV-DBOW also accepts 0.
    preset : {None, "best"}
        Chooses `dm`, `dbow_words`, `epochs`, `alpha`, `window`, `negative`, `ns_exponent` and `weight_decay`,
        except those that are passed or assigned.

    Other Parameters
    ----------------
    comment, trim_rule, callbacks, epochs, shrink_windows, alpha, min_alpha, min_count, max_vocab_size
    sample, seed, workers, hs, negative, ns_exponent, cbow_mean, hashfxn, null_word, sorted_vocab
    batch_words, compute_loss, max_final_vocab, exact, tokenize, encoding, errors
    column, format, checkpoint, checkpoint_every, weight_decay
        As for `Word2Vec`.

    Attributes
    ----------
    dv : KeyedVectors
        A vector for each tag.
    wv : KeyedVectors
        The word vectors, which PV-DBOW trains only with `dbow_words=1`.

    Raises
    ------
    TypeError
        If a document is not a `TaggedDocument`, or its tags are not a list.
    ValueError
        As for `Word2Vec`.
    """

    _config: Word2VecConfig = Word2VecConfig("Doc2Vec")
    _tag_counts: TagCounts | None = None
    _fitters: FitterPool
    dbow_words, dm_concat, dm_tag_count = Option[int](), Option[int](), Option[int]()

    def __init__(
        self,
        documents: Iterable[Document] | Corpus | None = None,
        corpus_file: CorpusFile | None = None,
        vector_size: int = 100,
        dm_mean: int | None = None,
        dm: int = DM,
        dbow_words: int = DBOW_WORDS,
        dm_concat: int = 0,
        dm_tag_count: int = 1,
        dv: KeyedVectors | None = None,
        dv_mapfile: None = None,
        comment: str | None = None,
        trim_rule: TrimRule | None = None,
        callbacks: Iterable[object] = (),
        window: int = WINDOW,
        epochs: int = EPOCHS,
        shrink_windows: bool = True,
        *,
        alpha: float = ALPHA,
        min_alpha: float = 0.0001,
        min_count: float = 5,
        max_vocab_size: int | None = None,
        sample: float = 1e-3,
        seed: int | None = 1,
        workers: int | None = None,
        hs: int = 0,
        negative: int = NEGATIVE,
        ns_exponent: float = NS_EXPONENT,
        cbow_mean: int = 1,
        hashfxn: Callable[[str], int] = hash,
        null_word: int = 0,
        sorted_vocab: int = 1,
        batch_words: int = MAX_WORDS_IN_BATCH,
        compute_loss: bool = False,
        max_final_vocab: int | None = None,
        exact: bool = False,
        weight_decay: float = WEIGHT_DECAY,
        preset: str | None = None,
        tokenize: Tokenize = "whitespace",
        encoding: str = "utf-8",
        errors: str = "strict",
        column: str | None = None,
        format: str | None = None,
        checkpoint: PathLike | None = None,
        checkpoint_every: float | None = None,
    ) -> None:
        if dm_mean is not None:
            cbow_mean = validate_choice("dm_mean", dm_mean, (0, 1))
        sg = mark_default(0) if dm is DM else 1 - validate_choice("dm", dm, (0, 1))
        self._configure_model(locals() | {"sg": sg})
        if dv is None:
            dv = KeyedVectors(self.vector_size, mapfile_path=dv_mapfile)
        elif not isinstance(dv, KeyedVectors):
            raise ValueError(f"dv must be a KeyedVectors, not {type(dv).__name__}")
        self._weights, self._fitters = ModelWeights(KeyedVectors(self.vector_size), dv), FitterPool()
        self._fit_initial_corpus(documents, corpus_file, callbacks, checkpoint, checkpoint_every)

    @property
    def dv(self) -> KeyedVectors:
        """The document vectors."""
        assert self._weights.dv is not None
        return self._weights.dv

    @dv.setter
    def dv(self, vectors: KeyedVectors) -> None:
        self._weights.dv = vectors

    docvecs = dv  # gensim's earlier name

    @property
    def dm(self) -> bool:
        """Whether the model is PV-DM."""
        return not self.sg

    @property
    def dbow(self) -> bool:
        """Whether the model is PV-DBOW."""
        return bool(self.sg)

    def __str__(self) -> str:
        mode = ("dbow+w" if self.dbow_words else "dbow") if self.sg else "dm/m" if self.cbow_mean else "dm/s"
        return f"{type(self).__name__}<{mode}, tags={len(self.dv)}, {super().__str__().partition('<')[2]}"

    def __getitem__(self, tag: Key | Iterable[Key]) -> np.ndarray:
        """Return the vector of a tag, else of a word; or a matrix for a list of them."""
        if not self.dv._is_one_key(tag):
            return np.vstack([self[key] for key in tag])
        is_word = tag in self.wv.key_to_index and (isinstance(tag, str) or tag not in self.dv)
        return self.wv[tag] if is_word and tag not in self.dv.key_to_index else self.dv[tag]

    def _record_counts(self, corpus: Corpus) -> None:
        super()._record_counts(corpus)
        self._tag_counts = count_tags(corpus)

    def _add_keys(self, config: Word2VecConfig, raw: Vocabulary, ids: np.ndarray, update: bool) -> None:
        super()._add_keys(config, raw, ids, update)
        if self._tag_counts is not None:
            if not update:
                self.dv._replace_keys([], {})
            add_tags(self.dv, self._tag_counts, update_counts=True)
            self._tag_counts = None

    def estimated_lookup_memory(self) -> int:
        """Return the approximate bytes of the index of tags."""
        return BYTES_PER_KEY * len(self.dv)

    def _get_inference_config(
        self, alpha: float | None, min_alpha: float | None, epochs: int | None
    ) -> Word2VecConfig:
        if not len(self.wv):
            raise NoWordsError("the model has no vocabulary; train it before inferring vectors")
        return self._config.override_options(alpha=alpha, min_alpha=min_alpha, epochs=epochs).validated

    def infer_vectors(
        self,
        documents: Sentences,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> np.ndarray:
        """Fit a vector to each new document, on `workers` threads. The model is unchanged.

        Parameters
        ----------
        documents : iterable of token lists or Corpus
            The documents. Unknown words are skipped.
        alpha, min_alpha, epochs : optional
            Replace the model's options of these names for this call.

        Returns
        -------
        ndarray of shape (document_count, vector_size)
            A row depends on the document's words and the model only. It is zero if no word is known.

        Raises
        ------
        RuntimeError
            If the model has no vocabulary.
        TypeError
            If a document is a string.
        """
        config = self._get_inference_config(alpha, min_alpha, epochs)
        return infer_documents(config, self._weights, as_corpus(documents, workers=config.workers))

    def infer_vector(
        self,
        doc_words: Sentence,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> np.ndarray:
        """Fit a vector to one new document. The model is unchanged.

        Parameters
        ----------
        doc_words : list of tokens
            The document. Unknown words are skipped.
        alpha, min_alpha, epochs : optional
            Replace the model's options of these names for this call.

        Returns
        -------
        ndarray of shape (vector_size,)
            The row that `infer_vectors` gives the document.

        Raises
        ------
        RuntimeError
            If the model has no vocabulary.
        TypeError
            If `doc_words` is a string.
        """
        if isinstance(doc_words, str | bytes):
            raise TypeError(f"doc_words is a string; {SPLIT_HINT}")
        is_short = isinstance(doc_words, list) and len(doc_words) <= MAX_SHORT_TOKENS
        if is_short and {str, int}.issuperset(map(type, doc_words)):
            config = self._get_inference_config(alpha, min_alpha, epochs)
            vector = self._fitters.infer_document(self._config, config, self._weights, list(doc_words))
            if np.count_nonzero(vector):
                return vector
        return self.infer_vectors([doc_words], alpha, min_alpha, epochs)[0]

    def similarity_unseen_docs(
        self,
        doc_words1: Sentence,
        doc_words2: Sentence,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> float:
        """Compare two new documents.

        Parameters
        ----------
        doc_words1, doc_words2 : list of tokens
            The documents.
        alpha, min_alpha, epochs : optional
            As for `infer_vector`.

        Returns
        -------
        float
            The cosine of their inferred vectors.
        """
        vectors = (self.infer_vector(words, alpha, min_alpha, epochs) for words in (doc_words1, doc_words2))
        return float(compute_cosines(*vectors))

    def init_sims(self, replace: bool = False) -> None:
        """Compute the norms of `dv`; with `replace`, scale its vectors to length 1."""
        self.dv.init_sims(replace)

    def save_word2vec_format(
        self,
        fname: PathOrFile,
        doctag_vec: bool = False,
        word_vec: bool = True,
        prefix: str = "*dt_",
        fvocab: PathOrFile | None = None,
        binary: bool = False,
    ) -> None:
        """Write the words, the tags or both to one word2vec file.

        Parameters
        ----------
        fname : path or binary file
            The output.
        doctag_vec, word_vec : bool
            Whether to write the document vectors, and the word vectors.
        prefix : str
            Precedes each tag, to tell it from a word.
        fvocab : path or binary file, optional
            A second output for the counts.
        binary : bool
            Whether to write the binary format.

        Raises
        ------
        ValueError
            If `doctag_vec` and `word_vec` are both false.
        """
        sections = [(self.wv, "", "count")] * bool(word_vec) + [(self.dv, prefix, "doc_count")] * bool(
            doctag_vec
        )
        if not sections:
            raise ValueError("word_vec and doctag_vec are both false, which leaves nothing to save")
        total = sum(len(vectors) for vectors, _, _ in sections)
        with atomic_write_all([fname] if fvocab is None else [fname, fvocab]) as (stream, *count_streams):
            counts = count_streams[0] if count_streams else None
            for index, (vectors, key_prefix, attribute) in enumerate(sections):
                vectors.save_word2vec_format(
                    stream, counts, binary, total, not index, key_prefix, sort_attr=attribute
                )

    def to_state_dict(self, include_code: bool = False) -> State:
        if not isinstance(self._weights.dv, KeyedVectors):
            raise ValueError(f"dv must be a KeyedVectors, not {type(self._weights.dv).__name__}")
        return super().to_state_dict(include_code) | {
            "tag_counts": self._tag_counts and self._tag_counts._asdict()
        }

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        model = super().from_state_dict(state)
        model._fitters = FitterPool()
        if not isinstance(model._weights.dv, KeyedVectors):
            raise ValueError("the model has no document vectors")
        model._tag_counts = TagCounts(**state["tag_counts"]) if state.get("tag_counts") else None
        return model
