"""Streams files of text or records through a `TextPooler`, to a file of vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass

import numpy as np

from fastvec._utils.progress import track_progress
from fastvec._utils.threads import map_in_order
from fastvec.data.batches import Batch, read_batches
from fastvec.data.corpus import Corpus, apply_recorded_phrases, extract_paths
from fastvec.data.encoding import EncodedCorpus, concatenate_corpora
from fastvec.data.reading import ReadingOptions, list_files
from fastvec.integrations.pooling import Pooled, TextPooler, warn_if_mostly_unknown
from fastvec.io.batch_writers import VectorBatch, select_writer
from fastvec.io.paths import PathLike, validate_writable
from fastvec.models.loading import HasVectors

# The calling thread, which reads and writes, cannot supply more; and each holds a batch in memory.
MAX_WORKERS = 8


@dataclass
class EmbeddingReport:
    """What `embed_files` wrote.

    Attributes
    ----------
    row_count : int
        The number of texts.
    zero_row_count : int
        The number of texts without a known token, whose rows are zeros.
    token_count, known_token_count : int
        The number of tokens, and of those that have a vector.
    names : list of str or None
        The file name of each row, with `documents="files"`.
    """

    row_count: int = 0
    zero_row_count: int = 0
    token_count: int = 0
    known_token_count: int = 0
    names: list[str] | None = None

    @property
    def coverage(self) -> float:
        """The fraction of tokens that have a vector."""
        return self.known_token_count / (self.token_count or 1)


def _fit_batches(pooler: TextPooler, batches: Iterable[Callable[[], Batch]], workers: int) -> None:
    def encode_batch(load_batch: Callable[[], Batch]) -> EncodedCorpus:
        corpus = apply_recorded_phrases(load_batch()[0], pooler.text_options, 1)
        return EncodedCorpus(corpus.ids, corpus.offsets, corpus.vocabulary)

    with ThreadPoolExecutor(workers) as pool:
        encoded = concatenate_corpora(map_in_order(pool, encode_batch, batches, workers))
    pooler.fit(Corpus.from_encoded(encoded, None, pooler.text_options))


def embed_files(
    vectors: HasVectors,
    corpus_file: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    column: str | None = None,
    id_column: str | None = None,
    format: str | None = None,
    documents: str = "lines",
    encoding: str = "utf-8",
    errors: str = "strict",
    fit_file: PathLike | Sequence[PathLike] | None = None,
) -> EmbeddingReport:
    """Writes a vector for each record or line, in order and in bounded memory.

    Parameters
    ----------
    vectors : TextPooler, KeyedVectors or model
        Word vectors are pooled by `TextPooler(vectors)`. Pass a pooler for another weighting, tokenizer or
        number of workers. An unfitted pooler is fitted on `corpus_file` in a first pass, for which
        standard input and URLs are held in memory.
    corpus_file : path or list of paths
        Files of text or records, directories, URLs, "-" or saved corpora.
    output : path or URL
        It is replaced atomically. ".parquet" and ".jsonl" have the id and the field "vector", and ".npy" is
        a float32 matrix. A further ".gz", ".bz2", ".xz" or ".zst" compresses.
    column, format, documents, encoding, errors
        See `Corpus`.
    id_column : str, optional
        A field of the records to copy to the output.
    fit_file : path or list of paths, optional
        Texts to fit the pooler on first, which are read with the same options.

    Returns
    -------
    EmbeddingReport

    Raises
    ------
    ValueError
        If a record is malformed, a column is absent, `output` is an input or has another extension, or the
        tokenizer is a function that was not saved.

    Warns
    -----
    UserWarning
        If fewer than half of the tokens have a vector.
    """
    write_batches = select_writer(output, id_column)
    paths, fit_paths = extract_paths(corpus_file), [] if fit_file is None else extract_paths(fit_file)
    if paths is None or fit_paths is None:
        raise TypeError("corpus_file and fit_file must be paths; for texts in memory use embed_texts")
    validate_writable(output, [*paths, *fit_paths])
    pooler = vectors if isinstance(vectors, TextPooler) else TextPooler(vectors)
    tokenize, workers = pooler.text_options.resolve_tokenizer(), min(pooler.workers, MAX_WORKERS)
    options = ReadingOptions(tokenize, documents, encoding, errors, column, format)
    batches: Iterable[Callable[[], Batch]] = read_batches(paths, options, id_column)
    if fit_paths:
        _fit_batches(pooler, read_batches(fit_paths, options), workers)
    elif pooler.weights is None and all(file.size is not None for file in list_files(paths, options)):
        _fit_batches(pooler, read_batches(paths, options, id_column), workers)
    elif pooler.weights is None:
        _fit_batches(pooler, batches := list(batches), workers)
    report, serial_pooler = EmbeddingReport(), copy(pooler)
    serial_pooler.workers = 1

    def pool_batch(load_batch: Callable[[], Batch]) -> tuple[Pooled, VectorBatch, list[str] | None]:
        corpus, ids = load_batch()
        pooled = serial_pooler.pool(corpus)
        return pooled, VectorBatch(pooled.vectors, ids), corpus.names

    def generate_batches() -> Iterator[VectorBatch]:
        for pooled, batch, names in map_in_order(pool, pool_batch, batches, workers):
            report.row_count += len(pooled.vectors)
            report.zero_row_count += int(np.count_nonzero(pooled.known_tokens == 0))
            report.token_count += pooled.token_count
            report.known_token_count += int(pooled.known_tokens.sum())
            if names is not None:
                report.names = (report.names or []) + names
            report_progress(len(pooled.vectors))
            yield batch

    with track_progress("Embedding", None, "texts") as report_progress, ThreadPoolExecutor(workers) as pool:
        write_batches(output, generate_batches(), pooler.wv.vector_size, id_column)
    warn_if_mostly_unknown(report.coverage, report.token_count)
    return report
