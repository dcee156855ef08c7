"""Contextual word vectors and sentence vectors from a Hugging Face encoder."""

import itertools
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastvec._utils.imports import import_extra
from fastvec._utils.progress import track_progress
from fastvec._utils.threads import get_cpu_count, parallel_map, resolve_workers
from fastvec._utils.validation import validate_choice, validate_int
from fastvec.data.corpus import Corpus, Sentences, as_corpus
from fastvec.integrations.pretrained import POOLING_MODES, load_pretrained, read_pooling_mode
from fastvec.integrations.torch_cpu import enable_onednn, has_fast_bfloat16, limit_torch_threads

PIECES_PER_BATCH = 512
BATCHES_PER_ROUND = 32  # Per thread. Their sums are buffered, and then added in a deterministic order.
SORT_BUFFER_SIZE = 4096  # Windows are sorted by length, so that batches need almost no padding.
DEFAULT_MAX_PIECES = 512
PRECISIONS = ("auto", "float32", "bfloat16")


class _Window(NamedTuple):
    """One model input, with the output row (-1: none) and the averaging weight of each piece."""

    pieces: np.ndarray
    rows: np.ndarray
    weights: np.ndarray


class ContextualEncoder:
    """Runs a transformer encoder over token lists or a `Corpus`.

    Parameters
    ----------
    model : str or path
        A Hugging Face model name, or a directory. Code in the model's repository is never run.
    layer : int, default -1
        The hidden state to use: 0 is the input embedding, and -1 the last layer.
    max_pieces : int, optional
        The window length in subword pieces; by default the model's limit, at most 512. A longer sentence
        is encoded in overlapping windows.
    precision : {"auto", "float32", "bfloat16"}, default "auto"
        "auto" is bfloat16 on a CPU with AVX-512 BF16, and otherwise float32. Results are always float32.
    pooling : {"auto", "mean", "cls", "lasttoken"}, default "auto"
        How `encode` pools the pieces. "auto" is the mode that a sentence-transformers model declares, and
        "mean" for other models.
    workers : int, optional
        The number of threads; all cores by default.

    Attributes
    ----------
    vector_size : int
        The size of the hidden states.

    Raises
    ------
    ValueError
        If an option is invalid, or the checkpoint lacks weights or tokenizer files.
    OSError
        If the model cannot be found or downloaded.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        layer: int = -1,
        max_pieces: int | None = None,
        precision: str = "auto",
        pooling: str = "auto",
        workers: int | None = None,
    ) -> None:
        self.workers, self._torch = resolve_workers(workers), import_extra("torch", "transformers")
        self.pooling = validate_choice("pooling", pooling, ("auto", *POOLING_MODES))
        if validate_choice("precision", precision, PRECISIONS) == "auto":
            precision = "bfloat16" if has_fast_bfloat16() else "float32"
        self.precision, self._model_name = precision, os.fspath(model)
        self._tokenizer, self._network = load_pretrained(model, precision)
        enable_onednn(self._network)

        config = self._network.config
        self.layer = validate_int("layer", layer, -config.num_hidden_layers - 1, config.num_hidden_layers)
        self._is_last_layer = self.layer in (-1, config.num_hidden_layers)
        probe = self._tokenizer("a", return_special_tokens_mask=True)
        pieces, text = np.array(probe["input_ids"]), np.flatnonzero(np.equal(probe["special_tokens_mask"], 0))
        self._prefix, self._probe_pieces, self._suffix = np.split(pieces, [text[0], text[-1] + 1])
        with limit_torch_threads(1):
            self.vector_size = self._compute_states([pieces]).shape[1]

        limit, positions = self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", -1)
        if 0 < positions < limit:
            limit = positions - 2  # RoBERTa-style models reserve two positions.
        max_pieces = min(limit, DEFAULT_MAX_PIECES) if max_pieces is None else max_pieces
        self.max_pieces = validate_int("max_pieces", max_pieces, 8, limit)

    def word_vectors(self, sentences: Sentences) -> list[np.ndarray]:
        """Compute the vector of each word in its sentence: the mean of the word's pieces.

        Parameters
        ----------
        sentences : iterable of token lists or Corpus

        Returns
        -------
        list of ndarray of shape (words, vector_size)
            One array per sentence.
        """
        corpus = as_corpus(sentences)
        vectors = self.average(corpus, np.arange(corpus.token_count), corpus.token_count)
        return [vectors[start:stop] for start, stop in itertools.pairwise(corpus.offsets)]

    def encode(self, sentences: Sentences) -> np.ndarray:
        """Compute the vector of each sentence, according to `pooling`.

        Parameters
        ----------
        sentences : iterable of token lists or Corpus

        Returns
        -------
        ndarray of shape (sentences, vector_size)
            Not normalized. An empty sentence gets zeros.

        Raises
        ------
        ValueError
            If `pooling` is "auto" and the model declares an unsupported mode or a further module.
        """
        if self.pooling == "auto":  # Resolved here, because word vectors do not depend on it.
            self.pooling = read_pooling_mode(self._model_name)
        corpus = as_corpus(sentences)
        rows = np.repeat(np.arange(len(corpus)), np.diff(corpus.offsets))
        return self._pool_states(corpus, rows, len(corpus), self.pooling)

    def average(self, corpus: Corpus, rows: np.ndarray, row_count: int) -> np.ndarray:
        """Average the contextual vectors of groups of tokens.

        Parameters
        ----------
        corpus : Corpus
        rows : ndarray of shape (corpus.token_count,)
            The output row of each token; -1 skips the token.
        row_count : int
            The number of output rows.

        Returns
        -------
        ndarray of shape (row_count, vector_size)

        Raises
        ------
        ValueError
            If `rows` has the wrong length.
        """
        if len(rows) != corpus.token_count:
            raise ValueError(f"rows has {len(rows):,} entries; expected {corpus.token_count:,}")
        return self._pool_states(corpus, rows, row_count, "word")

    def _pool_states(self, corpus: Corpus, rows: np.ndarray, row_count: int, pooling: str) -> np.ndarray:
        sums, totals = np.zeros((row_count, self.vector_size), np.float32), np.zeros(row_count)
        batches = _iterate_batches(self._iterate_windows(corpus, rows, pooling))
        thread_count = min(self.workers, get_cpu_count())
        token_count = int(np.count_nonzero(rows >= 0)) if pooling == "word" else None
        with track_progress("Encoding", token_count) as report_progress:
            while pending := list(itertools.islice(batches, BATCHES_PER_ROUND * thread_count)):
                # One batch per thread is faster than intra-op parallelism. Some releases of transformers
                # collect inner layers by patching the model, which is not thread-safe.
                concurrency = min(thread_count, len(pending)) if self._is_last_layer else 1
                with limit_torch_threads(thread_count // concurrency):
                    results = parallel_map(self._sum_batch, pending, concurrency)
                for batch_rows, batch_sums, weights in results:
                    sums[batch_rows] += batch_sums
                    totals[batch_rows] += weights
                    report_progress(round(weights.sum()))
        return np.divide(sums, totals[:, None], out=sums, where=totals[:, None] > 0)

    def _sum_batch(self, batch: list[_Window]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The output rows of a batch, with the weighted sum and the total weight of each."""
        states = self._compute_states([window.pieces for window in batch])
        rows = np.concatenate([window.rows for window in batch])
        used = np.flatnonzero(rows >= 0)
        weights = np.concatenate([window.weights for window in batch])[used]
        unique_rows, inverse = np.unique(rows[used], return_inverse=True)
        pooling_matrix = csr_array((weights, (inverse, used)), (len(unique_rows), len(states)))
        return unique_rows, pooling_matrix @ states, np.bincount(inverse, weights)

    def _iterate_windows(self, corpus: Corpus, rows: np.ndarray, pooling: str) -> Iterator[_Window]:
        cache: dict[tuple[int, bool], list[int]] = {}  # By token id, and whether the token starts a sentence.
        capacity = self.max_pieces - len(self._prefix) - len(self._suffix)
        for start, stop in itertools.pairwise(corpus.offsets):
            if rows[start:stop].max(initial=-1) < 0:
                continue
            tokens = [(token_id, not index) for index, token_id in enumerate(corpus.ids[start:stop].tolist())]
            if new_tokens := list(set(tokens).difference(cache)):
                cache.update(zip(new_tokens, self._tokenize_words(corpus, new_tokens), strict=True))
            lengths = np.array([len(cache[token]) for token in tokens])
            pieces = np.fromiter(itertools.chain.from_iterable(map(cache.__getitem__, tokens)), np.int32)
            piece_rows = np.repeat(rows[start:stop], lengths)
            piece_weights = np.repeat(np.float32(1) / lengths, lengths)
            for context, output in _iterate_spans(len(pieces), capacity):
                if piece_rows[output].max() < 0:
                    continue
                window = np.concatenate([self._prefix, pieces[context], self._suffix])
                window_rows, weights = np.full(len(window), -1), np.ones(len(window), np.float32)
                offset = len(self._prefix) - context.start
                kept = slice(output.start + offset, output.stop + offset)
                if pooling == "word":
                    window_rows[kept], weights[kept] = piece_rows[output], piece_weights[output]
                elif pooling == "mean":  # It includes the special pieces.
                    window_rows[kept] = window_rows[: len(self._prefix)] = piece_rows[0]
                    window_rows[context.stop + offset :] = piece_rows[0]
                else:
                    window_rows[0 if pooling == "cls" else -1] = piece_rows[0]
                yield _Window(window, window_rows, weights)

    def _tokenize_words(self, corpus: Corpus, tokens: list[tuple[int, bool]]) -> list[list[int]]:
        """The pieces of each (token id, starts a sentence); the unknown piece for a word that has none."""
        ids, is_first = zip(*tokens, strict=True)
        words = corpus.vocabulary.keys_of(ids)
        if not all(isinstance(word, str) for word in words):
            raise ValueError("a transformer requires string tokens, and this corpus has integer tokens")
        # A byte-level BPE encodes the space before a word, so a later word is tokenized after the probe word.
        texts = [word if first else f"a {word}" for word, first in zip(words, is_first, strict=True)]
        encoded = self._tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
        return [
            pieces[0 if first else len(self._probe_pieces) :] or [self._tokenizer.unk_token_id]
            for pieces, first in zip(encoded, is_first, strict=True)
        ]

    def _compute_states(self, inputs: list[np.ndarray]) -> np.ndarray:
        """The hidden state of every piece of every input, concatenated."""
        lengths = np.array([len(pieces) for pieces in inputs])
        mask = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(mask.shape, self._tokenizer.pad_token_id or 0, np.int64)
        padded[mask] = np.concatenate(inputs)
        with self._torch.inference_mode():
            output = self._network(
                input_ids=self._torch.from_numpy(padded),
                attention_mask=self._torch.from_numpy(mask).long(),
                output_hidden_states=not self._is_last_layer,
            )
            states = output.last_hidden_state if self._is_last_layer else output.hidden_states[self.layer]
            return states.float().numpy()[mask]


def _iterate_spans(length: int, capacity: int) -> Iterator[tuple[slice, slice]]:
    """Yields the input span and the output span of each window. The output spans partition `length`.

    An output piece has at least an eighth of a window of context on each side, unless the text ends first.
    """
    margin, output_start = capacity // 8, 0
    while output_start < length:
        start = max(0, min(output_start - margin, length - capacity))
        stop = min(start + capacity, length)
        output_stop = stop if stop == length else stop - margin
        yield slice(start, stop), slice(output_start, output_stop)
        output_start = output_stop


def _iterate_batches(windows: Iterator[_Window]) -> Iterator[list[_Window]]:
    while buffer := list(itertools.islice(windows, SORT_BUFFER_SIZE)):
        buffer.sort(key=lambda window: len(window.pieces))
        while buffer:
            batch_size = max(1, PIECES_PER_BATCH // len(buffer[-1].pieces))
            yield buffer[-batch_size:]
            del buffer[-batch_size:]
