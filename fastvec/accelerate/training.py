"""One call of a gensim model's `train`, as a backend of fastvec's training loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

from gensim.models import Doc2Vec, FastText, Word2Vec

from fastvec.accelerate import reading, views
from fastvec.accelerate.ngram_cache import NgramCache
from fastvec.data.corpus import Corpus
from fastvec.models.fitting import build_local_problem
from fastvec.training.checkpoint import Position
from fastvec.training.history import TrainingHistory
from fastvec.training.local_backend import LocalBackend
from fastvec.training.loop import run_training
from fastvec.training.problem import TrainingProblem
from fastvec.training.schedule import Schedule, compute_chunk_size
from fastvec.training.trainer import get_tokens_per_call


class GensimBackend:
    """Trains epochs on the model's current arrays and options, and records their results on the model."""

    step_unit = "epochs"

    def __init__(
        self,
        model: Word2Vec,
        weights: views.SharedWeights,
        source: Iterable,
        corpus: Corpus,
        callbacks: Sequence[object],
    ) -> None:
        self.model, self.source, self.corpus, self.callbacks = model, source, corpus, callbacks
        self.step_count, self.seed = model.epochs, (model.seed or 0, model.train_count)
        self.trained_token_count = self.read_token_count = self.epoch_count = 0
        self.history = TrainingHistory()
        # gensim makes a pass for each epoch, so a program may rely on new sentences in each.
        self.may_change = not isinstance(source, Iterator) and (
            bool(callbacks) or not reading.is_static(source)
        )
        self._build_backend(weights)

    def _build_backend(self, weights: views.SharedWeights) -> None:
        model, corpus, config = self.model, self.corpus, weights.config
        if isinstance(model, Doc2Vec):
            corpus = views.convert_tags_to_rows(corpus, model.dv)
        local = build_local_problem(config, weights, corpus)
        max_chunk_size = min(config.batch_words, get_tokens_per_call(local.problem))
        chunk_size = compute_chunk_size(corpus.token_count, max_chunk_size)
        learning_rates = max(config.alpha, config.min_alpha), config.min_alpha  # gensim's lower bound
        schedule = Schedule(corpus.token_count, chunk_size, self.step_count, *learning_rates, self.seed)
        has_ngrams = local.problem.word_inputs.component_weights is not None
        open_problem = NgramCache(local, model.wv).open_problem if has_ngrams else lambda: nullcontext(local)
        self.backend = LocalBackend(open_problem, schedule, self.history)
        self.kept_token_count = round(local.token_frequencies.sum() * corpus.token_count)

    def _reread_corpus(self) -> None:
        """Once two consecutive passes agree, or one is empty, the last sentences serve all later epochs."""
        corpus = reading.read_corpus(
            self.source, isinstance(self.model, Doc2Vec), views.get_workers(self.model)
        )
        self.may_change = corpus.token_count > 0 and not reading.have_equal_contents(corpus, self.corpus)
        if self.may_change:
            self.corpus = corpus

    def count_tokens(self, position: Position) -> int:
        return self.backend.count_tokens(position)

    def open_problem(self) -> AbstractContextManager[TrainingProblem]:
        if self.may_change and self.epoch_count:
            self._reread_corpus()
        if self.callbacks or (self.may_change and self.epoch_count):  # A callback may change any attribute.
            self._build_backend(views.SharedWeights(self.model))
        return self.backend.open_problem()

    def train_step(
        self, position: Position, report_progress: Callable[[int], None], should_pause: Callable[[], bool]
    ) -> Iterator[None]:
        model, history = self.model, self.history
        history.running_training_loss = history.total_train_time = 0.0
        yield from self.backend.train_step(position, report_progress, should_pause)
        # Added and not assigned, since callbacks reset the loss to get that of one epoch.
        model.running_training_loss += history.running_training_loss
        model.total_train_time += history.total_train_time
        model.min_alpha_yet_reached = history.min_alpha_yet_reached
        self.epoch_count += 1
        self.trained_token_count += self.kept_token_count
        self.read_token_count += self.corpus.token_count
        self._clear_norms()

    def _clear_norms(self) -> None:
        self.model.wv.norms = None
        if isinstance(self.model, Doc2Vec):
            self.model.dv.norms = None

    def _update_derived_vectors(self) -> None:
        self._clear_norms()
        if isinstance(self.model, FastText):
            self.model.wv.adjust_vectors()

    def _finalize_model(self) -> None:
        self.model.train_count += 1
        self._update_derived_vectors()
        self.model.add_lifecycle_event(
            "train", msg=f"read {self.read_token_count} tokens, and trained on {self.trained_token_count}"
        )

    def run_training(self) -> tuple[int, int]:
        """Returns the numbers of tokens trained and read."""
        try:
            run_training(self, self.history, None, self.callbacks, self.model, self._finalize_model)
        except BaseException:  # After Ctrl-C, or a callback that stops training, the model is still used.
            self._update_derived_vectors()
            raise
        return self.trained_token_count, self.read_token_count
