"""Sentence vectors from a GRU that is trained to identify the adjacent sentences."""

import math
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import NamedTuple, Self

import numpy as np

from fastvec._utils.imports import import_extra
from fastvec._utils.progress import track_progress
from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import validate_float, validate_int
from fastvec.data.corpus import Corpus, CorpusFile, Sentences, as_corpus
from fastvec.integrations.torch_cpu import Module, Tensor, has_fast_bfloat16, limit_torch_threads
from fastvec.io.migrations import State
from fastvec.io.serialization import Serializable
from fastvec.models.keyedvectors import KeyedVectors
from fastvec.models.option_state import create_with_options, get_options

MAX_SEGMENT_LENGTH = 50  # A longer sentence is split, which bounds the time and memory of a step.
BUCKET_SIZE = 64  # Segments of similar length are padded and run together.
COSINE_SCALE = 20.0
SAVED_OPTIONS = ("vector_size", "min_count", "epochs", "alpha", "batch_size", "workers", "seed")


class _Segments(NamedTuple):
    """Segment i is `rows[starts[i]:starts[i] + lengths[i]]`, and belongs to sentence `sentences[i]`."""

    rows: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    sentences: np.ndarray


@dataclass(eq=False, repr=False)
class SkipThought(Serializable):
    """Skip-thought (Kiros et al., 2015) with a contrastive objective instead of the two decoders.

    Among `batch_size` consecutive sentences, each must rank its two neighbours first by cosine, as in
    Logeswaran and Lee's quick-thoughts (2018). A sentence's vector is the mean of the GRU's states.

    Parameters
    ----------
    sentences : iterable of token lists or Corpus, optional
        The text, in reading order.
    corpus_file : path or list of paths, optional
        Text with one sentence per line, instead of `sentences`.
    word_vectors : KeyedVectors, optional
        Initial embeddings, which are copied and normalized. All their words join the vocabulary.
    vector_size : int, default 256
        The size of the GRU's state, and of a sentence vector.
    word_size : int, optional
        The size of the embeddings: that of `word_vectors`, or else 100.
    min_count : int, default 5
        Words with a lower total count get no new embedding.
    epochs : int, default 3
        The number of passes; 0 leaves the encoder untrained.
    alpha : float, default 0.003
        Adam's initial learning rate, which decays linearly to 0.
    batch_size : int, default 128
        The number of consecutive sentences in a batch.
    workers : int, optional
        The number of threads; all cores by default.
    seed : int, default 1
        The random seed.

    Attributes
    ----------
    wv : KeyedVectors
        The embeddings.
    gru_weights : dict of ndarray
        The GRU's parameters, under PyTorch's names.
    losses : list of float
        The mean loss of each epoch.

    Raises
    ------
    ValueError
        If an option is invalid, or fewer than 3 sentences have known words.
    """

    sentences: InitVar[Sentences | None] = None
    _: KW_ONLY
    corpus_file: InitVar["CorpusFile | None"] = None
    word_vectors: InitVar[KeyedVectors | None] = None
    vector_size: int = 256
    word_size: int | None = None
    min_count: int = 5
    epochs: int = 3
    alpha: float = 0.003
    batch_size: int = 128
    workers: int | None = None
    seed: int = 1
    wv: KeyedVectors = field(init=False)
    gru_weights: dict[str, np.ndarray] = field(init=False)
    losses: list[float] = field(default_factory=list, init=False)

    def __post_init__(
        self, sentences: Sentences | None, corpus_file: "CorpusFile | None", word_vectors: KeyedVectors | None
    ) -> None:
        self._validate_options()
        if word_vectors is not None:
            if not isinstance(getattr(word_vectors, "vectors", None), np.ndarray):
                raise TypeError("word_vectors must be dense KeyedVectors, such as a Word2Vec model's .wv")
            if self.word_size not in (None, size := word_vectors.vector_size):
                raise ValueError(f"word_size is {self.word_size}, but word_vectors has vector_size {size}")
            self.word_size = size
        self.word_size = validate_int("word_size", 100 if self.word_size is None else self.word_size)
        import_extra("torch", "torch")
        corpus, random = as_corpus(sentences, corpus_file), np.random.default_rng(self.seed)
        self.wv = _create_embeddings(corpus, self.min_count, self.word_size, word_vectors, random)
        bound = 1 / math.sqrt(self.vector_size)
        self.gru_weights = {
            name: random.uniform(-bound, bound, shape).astype(np.float32)
            for name, shape in self._get_gru_shapes().items()
        }
        if self.epochs:
            self.train(corpus)

    def _validate_options(self) -> None:
        self.vector_size = validate_int("vector_size", self.vector_size)
        self.batch_size = validate_int("batch_size", self.batch_size, 4)
        self.workers, self.seed = resolve_workers(self.workers), validate_int("seed", self.seed, 0)
        validate_int("min_count", self.min_count, 0)
        validate_int("epochs", self.epochs, 0)
        validate_float("alpha", self.alpha, 0, above=True)

    def train(
        self,
        sentences: Sentences | None = None,
        *,
        corpus_file: "CorpusFile | None" = None,
        epochs: int | None = None,
    ) -> None:
        """Continue training, and append the mean loss of each epoch to `losses`.

        Parameters
        ----------
        sentences : iterable of token lists or Corpus, optional
            The text, in reading order.
        corpus_file : path or list of paths, optional
            Text with one sentence per line, instead of `sentences`.
        epochs : int, optional
            The number of passes; the model's `epochs` by default.

        Raises
        ------
        ValueError
            If fewer than 3 sentences have known words.
        FloatingPointError
            If training diverges. The model is then unchanged.
        """
        self._validate_options()
        epochs = validate_int("epochs", self.epochs if epochs is None else epochs)
        segments = self._split_segments(as_corpus(sentences, corpus_file))
        if (segment_count := len(segments.starts)) < 3:
            raise ValueError(f"training requires 3 or more sentences with known words, not {segment_count}")
        torch = import_extra("torch", "torch")
        # Copies, so that an interrupted or diverged run leaves the model unchanged.
        embeddings, gru = torch.tensor(self.wv.vectors, requires_grad=True), self._build_gru()
        optimizers = [torch.optim.SparseAdam([embeddings]), torch.optim.Adam(gru.parameters())]
        random = np.random.default_rng([self.seed, len(self.losses)])
        # Consecutive batches overlap by one sentence, so that every adjacent pair is in some batch.
        batch_count = math.ceil((segment_count - 1) / (self.batch_size - 1))
        boundaries = np.linspace(0, segment_count - 1, batch_count + 1).round().astype(np.int64)
        losses, mixed_precision = [0.0] * epochs, torch.autocast("cpu", enabled=has_fast_bfloat16())
        progress = track_progress("Training", epochs * batch_count, "batches")
        with limit_torch_threads(self.workers), progress as report_progress:
            for epoch in range(epochs):
                for step, batch in enumerate(random.permutation(batch_count), epoch * batch_count):
                    indices = np.arange(boundaries[batch], boundaries[batch + 1] + 1)
                    with mixed_precision:
                        vectors = _sum_states(embeddings, gru, segments, indices)
                    loss = compute_contrastive_loss(vectors.float())
                    loss.backward()
                    for optimizer in optimizers:
                        optimizer.param_groups[0]["lr"] = self.alpha * (1 - step / (epochs * batch_count))
                        optimizer.step()
                        optimizer.zero_grad()
                    losses[epoch] += loss.item() / batch_count
                    report_progress(1)
        if not all(weights.isfinite().all() for weights in (embeddings, *gru.parameters())):
            raise FloatingPointError(f"training diverged; use an alpha below {self.alpha:g}")
        self.wv.vectors = embeddings.detach().numpy()
        self.gru_weights = {name: weights.numpy() for name, weights in gru.state_dict().items()}
        self.losses += losses

    def encode(self, sentences: Sentences) -> np.ndarray:
        """Compute the vector of each sentence.

        Parameters
        ----------
        sentences : iterable of token lists or Corpus
            Unknown words are skipped.

        Returns
        -------
        ndarray of shape (sentences, vector_size)
            Unit vectors; zeros for a sentence without known words.
        """
        corpus = as_corpus(sentences)
        segments, torch = self._split_segments(corpus), import_extra("torch", "torch")
        used_rows, inverse = np.unique(segments.rows, return_inverse=True)
        embeddings, segments = torch.from_numpy(self.wv.vectors[used_rows]), segments._replace(rows=inverse)
        gru, order = self._build_gru(), np.argsort(segments.lengths, kind="stable")
        with limit_torch_threads(self.workers), torch.no_grad():
            sums = torch.zeros(len(corpus), self.vector_size)
            for start in range(0, len(order), BUCKET_SIZE):
                indices = order[start : start + BUCKET_SIZE]
                states = _sum_states(embeddings, gru, segments, indices)
                sums.index_add_(0, torch.from_numpy(segments.sentences[indices]), states)
            return torch.nn.functional.normalize(sums, out=sums).numpy()

    def _split_segments(self, corpus: Corpus) -> _Segments:
        rows = corpus.vocabulary.lookup_indices(self.wv.key_to_index)[corpus.ids]
        offsets = corpus.offsets - np.searchsorted(np.flatnonzero(rows < 0), corpus.offsets)
        lengths = np.diff(offsets)
        segment_counts = -(-lengths // MAX_SEGMENT_LENGTH)
        sentences = np.repeat(np.arange(len(lengths)), segment_counts)
        ranks = np.arange(len(sentences)) - (np.cumsum(segment_counts) - segment_counts)[sentences]
        starts = offsets[sentences] + ranks * lengths[sentences] // segment_counts[sentences]
        return _Segments(rows[rows >= 0], starts, np.diff(starts, append=offsets[-1]), sentences)

    def _get_gru_shapes(self) -> dict[str, tuple[int, ...]]:
        size = 3 * self.vector_size  # Three gates.
        matrices = {"weight_ih_l0": (size, self.wv.vector_size), "weight_hh_l0": (size, self.vector_size)}
        return {**matrices, "bias_ih_l0": (size,), "bias_hh_l0": (size,)}

    def _build_gru(self) -> Module:
        torch = import_extra("torch", "torch")
        # Construction on the meta device does not advance PyTorch's global random generator.
        gru = torch.nn.GRU(self.wv.vector_size, self.vector_size, device="meta")
        gru.load_state_dict({name: torch.tensor(w) for name, w in self.gru_weights.items()}, assign=True)
        return gru

    def _validate_weights(self) -> None:
        shapes = {name: weights.shape for name, weights in self.gru_weights.items()}
        if shapes != self._get_gru_shapes():
            raise ValueError(f"gru_weights has the shapes {shapes}; expected {self._get_gru_shapes()}")

    def to_state_dict(self, include_code: bool = False) -> State:
        """Return the fields `options`, `wv`, `gru_weights` and `losses`; see `Serializable.to_state_dict`."""
        self._validate_weights()
        options = get_options(self, SAVED_OPTIONS)
        return {"options": options, "wv": self.wv, "gru_weights": self.gru_weights, "losses": self.losses}

    @classmethod
    def from_state_dict(cls, state: State) -> Self:
        """Restore a model from the result of `to_state_dict`; see `Serializable.from_state_dict`."""
        model = create_with_options(cls, state["options"], SAVED_OPTIONS)
        model.wv, model.word_size = state["wv"], state["wv"].vector_size
        model.gru_weights, model.losses = state["gru_weights"], list(state.get("losses", ()))
        model._validate_weights()
        return model


def compute_contrastive_loss(vectors: Tensor) -> Tensor:
    """The mean of -ln P(neighbour) over both neighbours. The rows of `vectors` are consecutive sentences."""
    unit_vectors = import_extra("torch", "torch").nn.functional.normalize(vectors)
    scores = (COSINE_SCALE * unit_vectors @ unit_vectors.T).fill_diagonal_(-math.inf).log_softmax(dim=1)
    return -(scores.diagonal(1).mean() + scores.diagonal(-1).mean()) / 2


def _sum_states(embeddings: Tensor, gru: Module, segments: _Segments, indices: np.ndarray) -> Tensor:
    """The sum of the GRU's states over each segment in `indices`."""
    torch = import_extra("torch", "torch")
    order, sums = np.argsort(segments.lengths[indices], kind="stable"), []
    for bucket in np.array_split(indices[order], math.ceil(len(indices) / BUCKET_SIZE)):
        lengths = segments.lengths[bucket]
        steps = np.arange(lengths.max())[:, None]
        # Padding repeats the last word. It follows the summed states, so it cannot affect them.
        rows = torch.from_numpy(segments.rows[segments.starts[bucket] + np.minimum(steps, lengths - 1)])
        states, _ = gru(torch.nn.functional.embedding(rows.long(), embeddings, sparse=True))
        sums.append((states * torch.from_numpy(steps < lengths)[:, :, None]).sum(dim=0))
    return torch.cat(sums)[torch.from_numpy(np.argsort(order))]


def _create_embeddings(
    corpus: Corpus, min_count: int, size: int, pretrained: KeyedVectors | None, random: np.random.Generator
) -> KeyedVectors:
    """The pretrained words, then the corpus's other frequent words. All norms are about 1."""
    pretrained_keys = [] if pretrained is None else pretrained.index_to_key
    corpus_keys = corpus.vocabulary.keys_of(corpus.vocabulary.select(1 if pretrained_keys else min_count))
    if pretrained is not None and not any(key in pretrained.key_to_index for key in corpus_keys):
        raise ValueError("word_vectors has none of the corpus's words")
    frequent_keys = corpus_keys[: np.count_nonzero(corpus.vocabulary.counts >= min_count)]
    keys = list(dict.fromkeys([*pretrained_keys, *frequent_keys]))
    vectors = random.standard_normal((len(keys), size), np.float32) / math.sqrt(size)
    if pretrained is not None:
        norms = np.linalg.norm(pretrained.vectors, axis=1, keepdims=True)
        np.divide(pretrained.vectors, norms, out=vectors[: len(pretrained_keys)], where=norms > 0)
    return KeyedVectors.from_arrays(keys, vectors)
