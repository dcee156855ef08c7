"""Static word vectors, averaged from a transformer's contextual vectors."""

from fastvec._utils.imports import import_extra
from fastvec._utils.validation import validate_int
from fastvec.counts.words import read_words
from fastvec.data.corpus import CorpusFile, Sentences
from fastvec.integrations.contextual import ContextualEncoder
from fastvec.models.keyedvectors import KeyedVectors


def distill(
    encoder: ContextualEncoder,
    sentences: Sentences | None = None,
    *,
    corpus_file: "CorpusFile | None" = None,
    min_count: int = 5,
    max_final_vocab: int | None = None,
    vector_size: int | None = None,
) -> KeyedVectors:
    """Average each word's contextual vectors over a corpus.

    Parameters
    ----------
    encoder : ContextualEncoder
    sentences : iterable of token lists or Corpus, optional
        The text.
    corpus_file : path or list of paths, optional
        Text with one sentence per line, instead of `sentences`.
    min_count : int, default 5
        Words with a lower total count get no vector.
    max_final_vocab : int, optional
        The maximum number of words.
    vector_size : int, optional
        Centers the vectors, and keeps this many principal components.

    Returns
    -------
    KeyedVectors

    Raises
    ------
    ValueError
        If no word is selected, or `vector_size` exceeds the encoder's size or the number of words.
    """
    corpus, words = read_words(sentences, corpus_file, min_count, max_final_vocab, encoder.workers)
    pca = None
    if vector_size is not None:
        vector_size = validate_int("vector_size", vector_size, 1, min(encoder.vector_size, len(words.keys)))
        decomposition = import_extra("sklearn.decomposition", "transformers")
        pca = decomposition.PCA(vector_size, svd_solver="covariance_eigh")
    vectors = encoder.average(corpus, words.row_by_id[corpus.ids], len(words.keys))
    wv = KeyedVectors.from_arrays(words.keys, pca.fit_transform(vectors) if pca else vectors, words.counts)
    wv.text_options = corpus.text_options
    return wv
