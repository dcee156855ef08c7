"""The patched `train`, on gensim's own objects."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from models.topics import (
    MORE,
    NEW_TOPIC,
    SENTENCES,
    SMALL,
    TOPICS,
    compute_document_purity,
    compute_word_purity,
    tag_sentences,
)

import fastvec

CLASS_OPTIONS = {"Word2Vec": {}, "FastText": {"bucket": 2000}, "Doc2Vec": {}}
each_class = pytest.mark.parametrize("name", CLASS_OPTIONS)


def get_examples(name, sentences=SENTENCES):
    return tag_sentences(sentences) if name == "Doc2Vec" else sentences


def create_model(library, name, examples=None, **options):
    return getattr(library, name)(examples, **SMALL | CLASS_OPTIONS[name] | options)


def create_untrained(library, name="Word2Vec", **options):
    model = create_model(library, name, **options)
    model.build_vocab(get_examples(name))
    return model


def train_model(model, examples=SENTENCES, epochs=5, **keywords):
    return model.train(examples, total_examples=model.corpus_count, epochs=epochs, **keywords)


class Callback:
    def __init__(self, **handlers):
        for event in ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end"):
            setattr(self, event, handlers.get(event, lambda model: None))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Word2Vec", {"sg": 1}),
        ("Word2Vec", {"cbow_mean": 0, "shrink_windows": False, "sample": 0.01, "window": 2}),
        ("Word2Vec", {"hs": 1, "negative": 0}),
        ("Word2Vec", {"sg": 1, "hs": 1, "ns_exponent": 0}),
        ("FastText", {"sg": 1}),
        ("FastText", {"bucket": 50}),
        ("FastText", {"max_n": 0}),
        ("Doc2Vec", {}),
        ("Doc2Vec", {"dm": 0, "window": 0}),
        ("Doc2Vec", {"dm": 0, "dbow_words": 1}),
    ],
)
def test_result_equals_fastvecs_own(accelerated, name, options):
    # Equal counts give exactly equal sampling tables, and `sorted_vocab=0` one order of the words.
    words = np.random.default_rng(0).permutation(np.repeat(np.ravel(TOPICS)[:32], 150))
    examples = get_examples(name, words.reshape(-1, 12).tolist())
    actual, expected = (
        create_model(library, name, examples, sorted_vocab=0, **options) for library in (accelerated, fastvec)
    )
    assert type(actual) is getattr(accelerated, name)
    for attribute in ("wv", "dv") if name == "Doc2Vec" else ("wv",):
        np.testing.assert_allclose(
            getattr(actual, attribute).vectors, getattr(expected, attribute).vectors, atol=1e-5
        )


@each_class
def test_gensim_continues_from_an_accelerated_tree(accelerated, name):
    model = create_model(accelerated, name, get_examples(name), hs=1, negative=0, epochs=10)
    fastvec.unpatch_gensim()
    nodes = model.syn1.copy()
    train_model(model, get_examples(name), epochs=1, start_alpha=0.005)
    assert compute_word_purity(model.wv) == 1
    assert 0 < np.linalg.norm(model.syn1 - nodes) < 0.1 * np.linalg.norm(nodes)


@pytest.mark.parametrize("dm", [0, 1])
def test_documents_train_and_infer_as_well_as_in_gensim(accelerated, dm):
    def compute_accuracies():
        model = create_model(accelerated, "Doc2Vec", tag_sentences(SENTENCES), dm=dm, epochs=30)
        inferred = map(model.infer_vector, SENTENCES)
        nearest = np.array([model.dv.most_similar([vector], topn=1)[0][0] for vector in inferred])
        return np.array(
            [compute_document_purity(model.dv.vectors), np.mean(nearest % 4 == np.arange(400) % 4)]
        )

    actual = compute_accuracies()
    fastvec.unpatch_gensim()
    assert (actual > compute_accuracies() - 0.1).all()


LOAD_WITHOUT_FASTVEC = """
import pickle, sys
sys.modules["fastvec"] = None
import gensim
for name in ("Word2Vec", "FastText", "Doc2Vec"):
    load = getattr(gensim.models, name).load
    for model in (load(f"{name}.model"), load(f"{name}.epoch"), pickle.load(open(f"{name}.pickle", "rb"))):
        examples = [["boat1", "boat2"]]
        if name == "Doc2Vec":
            examples = [gensim.models.doc2vec.TaggedDocument(examples[0], [0])]
        model.train(examples, total_examples=1, epochs=1)
        print(model.wv.most_similar("boat1")[0][0][:4])
"""


def test_saved_models_need_no_fastvec(accelerated, tmp_path):
    for name in CLASS_OPTIONS:
        callback = Callback(on_epoch_end=lambda model, name=name: model.save(str(tmp_path / f"{name}.epoch")))
        model = create_untrained(accelerated, name, hs=1)
        train_model(model, get_examples(name), callbacks=[callback])
        model.save(str(tmp_path / f"{name}.model"))
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(model))
    assert not any(b"fastvec" in path.read_bytes() for path in tmp_path.iterdir())
    output = subprocess.check_output([sys.executable, "-c", LOAD_WITHOUT_FASTVEC], cwd=tmp_path, text=True)
    assert output.split() == ["boat"] * 9


@each_class
def test_attributes_and_callbacks_follow_gensim(accelerated, name):
    def record_events():
        model, events = create_untrained(accelerated, name), []
        handlers = {
            event: lambda each, event=event: events.append((event, each is model, each.train_count))
            for event in vars(Callback())
        }
        model.wv.fill_norms()
        result = train_model(
            model, get_examples(name), 2, start_alpha=0.05, end_alpha=0.01, callbacks=[Callback(**handlers)]
        )
        options = model.alpha, model.min_alpha, model.epochs, model.train_count, model.wv.norms
        assert model.total_train_time > 0 and model.min_alpha_yet_reached < 0.05
        return (
            events,
            options,
            result and result[1],
            sorted(vars(model)),
            [each["event"] for each in model.lifecycle_events][-2:],
        )

    actual = record_events()
    fastvec.unpatch_gensim()
    assert actual == record_events()


@each_class
def test_passive_callback_changes_nothing(accelerated, name):
    first, second = (
        create_model(accelerated, name, get_examples(name), callbacks=each) for each in ([], [Callback()])
    )
    np.testing.assert_array_equal(first.wv.vectors, second.wv.vectors)


def test_loss_accumulates_and_can_be_reset(accelerated):
    totals, losses = [], []

    def reset_loss(model):
        losses.append(model.get_latest_training_loss())
        model.running_training_loss = 0.0

    for handler in (lambda model: totals.append(model.get_latest_training_loss()), reset_loss):
        create_model(
            accelerated, "Word2Vec", SENTENCES, compute_loss=True, callbacks=[Callback(on_epoch_end=handler)]
        )
    np.testing.assert_allclose(np.cumsum(losses), totals)
    assert 0 < losses[-1] < losses[0]


def test_callback_changes_take_effect(accelerated):
    snapshots = []

    def stop_learning(model):
        model.alpha = model.min_alpha = 0
        model.wv.vectors = model.wv.vectors.copy()
        snapshots.append(model.wv.vectors.copy())

    model = create_model(accelerated, "Word2Vec", SENTENCES, callbacks=[Callback(on_epoch_end=stop_learning)])
    np.testing.assert_array_equal(model.wv.vectors, snapshots[0])


def test_interrupted_model_is_consistent(accelerated, monkeypatch):
    from fastvec.training.trainer import Trainer

    def train_and_interrupt(trainer, chunks, *arguments, train=Trainer.train):
        train(trainer, chunks[:1])
        raise KeyboardInterrupt

    model = create_untrained(accelerated, "FastText")
    ngrams, initial = model.wv.vectors_ngrams.copy(), model.wv.vectors.copy()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "train", train_and_interrupt)
        train_model(model)
    assert not np.array_equal(ngrams, model.wv.vectors_ngrams) and not np.array_equal(
        initial, model.wv.vectors
    )
    train_model(model)
    assert compute_word_purity(model.wv) == 1


@pytest.mark.parametrize(
    ("name", "owner", "matrix"),
    [
        ("Word2Vec", "wv", "vectors"),
        ("FastText", "wv", "vectors_vocab"),
        ("FastText", "wv", "vectors_ngrams"),
        ("Doc2Vec", "dv", "vectors"),
    ],
)
def test_assigned_rows_stay_locked_and_others_train_in_place(accelerated, name, owner, matrix):
    model = create_untrained(accelerated, name)
    vectors = getattr(model, owner)
    values = getattr(vectors, matrix)
    values[::2] = 0.01
    initial = values.copy()
    setattr(vectors, f"{matrix}_lockf", np.array([0, 1], np.float32))  # gensim repeats them.
    train_model(model, get_examples(name))
    assert getattr(vectors, matrix) is values
    np.testing.assert_array_equal(values[::2], initial[::2])
    assert not np.array_equal(values[1::2], initial[1::2])


def test_large_vocabulary_starts_as_fastvecs_and_keeps_assigned_vectors(accelerated):
    counts = {f"w{index}": 10_000 - index for index in range(6000)}
    for sg in (0, 1):
        actual, expected = (create_model(library, "Word2Vec", sg=sg) for library in (accelerated, fastvec))
        for model in (actual, expected):
            model.build_vocab_from_freq(counts)
        np.testing.assert_array_equal(actual.wv.vectors, expected.wv.vectors)
        np.testing.assert_array_equal(actual.syn1neg, expected.syn1neg)
        actual.wv["w5"] = np.ones(12)
        train_model(actual, [["w1", "w2"]] * 400)
        np.testing.assert_array_equal(actual.wv["w5"], 1)


def test_edited_sampling_tables_take_effect(accelerated):
    model = create_untrained(accelerated, sample=0.5, sg=1)
    model.wv.set_vecattr(model.wv.index_to_key[0], "sample_int", np.uint32(0))
    model.cum_table[0] = 0
    initial = model.wv.vectors[0].copy()
    train_model(model)
    assert (
        np.array_equal(model.wv.vectors[0], initial) and not model.syn1neg[0].any() and model.syn1neg[1].any()
    )


@pytest.mark.parametrize("options", [{}, {"hs": 1, "negative": 0}])
@pytest.mark.parametrize("name", ["Word2Vec", "FastText"])
def test_update_learns_new_words(accelerated, name, options):
    model = create_model(accelerated, name, SENTENCES, **options)
    model.build_vocab(MORE, update=True)
    train_model(model, MORE, epochs=10)
    assert compute_word_purity(model.wv, [*TOPICS, NEW_TOPIC]) == 1


def test_manual_learning_rate_loop(accelerated):
    model = create_untrained(accelerated, "Doc2Vec", dm=0, alpha=0.05, min_alpha=0.05)
    for _ in range(20):
        train_model(model, tag_sentences(SENTENCES), epochs=1)
        model.min_alpha = model.alpha = model.alpha - 0.002
    assert model.train_count == 20 and compute_document_purity(model.dv.vectors) > 0.9


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_memory_mapped_model_trains(accelerated, mode, tmp_path):
    create_untrained(accelerated).save(str(tmp_path / "model"), sep_limit=0)
    saved = np.load(path := tmp_path / "model.wv.vectors.npy")
    model = accelerated.Word2Vec.load(str(tmp_path / "model"), mmap=mode)
    train_model(model)
    assert compute_word_purity(model.wv) == 1
    np.testing.assert_array_equal(np.load(path), saved if mode == "r" else model.wv.vectors)


def test_unknown_and_absent_tags_are_skipped(accelerated):
    model = create_untrained(accelerated, "Doc2Vec", dm=0)
    initial = model.dv.vectors.copy()
    tags = [["new"], [], [1000, 7], [9, "new"]]
    train_model(model, list(map(accelerated.doc2vec.TaggedDocument, SENTENCES, tags)))
    assert np.flatnonzero((model.dv.vectors != initial).any(axis=1)).tolist() == [7, 9]


def test_corpus_is_read_again_after_build_vocab(accelerated):
    model = create_model(accelerated, "Word2Vec", sentences := copy.deepcopy(SENTENCES))
    model.build_vocab(sentences, update=True)
    initial = model.wv["apple1"].copy()
    for sentence in sentences:
        sentence[:] = [word for word in sentence if word != "apple1"]
    train_model(model, sentences)
    np.testing.assert_array_equal(model.wv["apple1"], initial)


class ChangingCorpus:
    """Yields the next of `corpora` in each pass, and the last one from then on."""

    def __init__(self, *corpora):
        self.corpora, self.count = corpora, 0

    def __iter__(self):
        self.count += 1
        return iter(self.corpora[min(self.count, len(self.corpora)) - 1])


def test_iterable_is_read_until_two_passes_agree(accelerated):
    constant = ChangingCorpus(SENTENCES)
    model = create_model(accelerated, "Word2Vec", constant)
    assert constant.count == 2
    changing = ChangingCorpus(SENTENCES[:100], SENTENCES[:200], SENTENCES[:300])
    assert train_model(model, changing, epochs=6)[1] == 12 * (100 + 200 + 4 * 300) and changing.count == 4


def test_any_hashable_token_trains_from_a_generator(accelerated):
    sentences = [[(word, 0.5) for word in sentence] for sentence in SENTENCES]
    model, expected = create_model(accelerated, "Word2Vec"), create_untrained(accelerated)
    model.build_vocab(iter(sentences))
    train_model(model, (sentence for sentence in sentences), epochs=1)
    train_model(model, sentences)
    for epochs in (1, 5):
        train_model(expected, epochs=epochs)
    np.testing.assert_array_equal(model.wv.vectors, expected.wv.vectors)


def test_error_of_an_iterable_propagates(accelerated):
    with pytest.raises(ValueError, match="invalid literal"):
        model = create_untrained(accelerated)
        train_model(model, ChangingCorpus(SENTENCES, map(int, "xx")))


def test_threads_train_one_model_and_several(accelerated):
    shared = create_untrained(accelerated, "FastText")
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(train_model, shared) for _ in range(2)]
        first, second = pool.map(lambda each: create_model(accelerated, "Word2Vec", each), [SENTENCES, MORE])
    assert [call.result()[1] for call in calls] == [24_000] * 2 and compute_word_purity(shared.wv) == 1
    np.testing.assert_array_equal(
        first.wv.vectors, create_model(accelerated, "Word2Vec", SENTENCES).wv.vectors
    )
    assert len(second.wv) == 50


def test_subclass_overrides_public_methods(accelerated):
    class FilteringWord2Vec(accelerated.Word2Vec):
        def train(self, corpus_iterable, **keywords):
            self.result = super().train(corpus_iterable[:100], **keywords)

    assert FilteringWord2Vec(SENTENCES, **SMALL).result == (6000, 6000)


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"corpus_iterable": SENTENCES, "epochs": 1}, ValueError),
        ({"corpus_iterable": SENTENCES, "total_examples": 1}, ValueError),
        ({"corpus_iterable": (each for each in ()), "total_examples": 1, "epochs": 2}, TypeError),
        ({"corpus_file": "missing.txt", "total_words": 1, "epochs": 1}, TypeError),
    ],
)
def test_invalid_call_raises_gensims_error(accelerated, keywords, error):
    with pytest.raises(error):
        create_untrained(accelerated).train(**keywords)


def test_private_override_runs_gensims_code(models, get_fallbacks):
    class FixedAlphaModel(models.Word2Vec):
        def _get_next_alpha(self, *arguments):
            return 0.01

    actual = FixedAlphaModel(SENTENCES, **SMALL)
    assert get_fallbacks() == [
        "not accelerated: FixedAlphaModel overrides _get_next_alpha; gensim's own code runs"
    ]
    fastvec.unpatch_gensim()
    np.testing.assert_array_equal(actual.wv.vectors, FixedAlphaModel(SENTENCES, **SMALL).wv.vectors)


def test_dm_concat_runs_gensims_code(models, get_fallbacks):
    actual = create_model(models, "Doc2Vec", tag_sentences(SENTENCES), dm_concat=1)
    assert get_fallbacks() == ["not accelerated: dm_concat=1 is not implemented; gensim's own code runs"]
    fastvec.unpatch_gensim()
    expected = create_model(models, "Doc2Vec", tag_sentences(SENTENCES), dm_concat=1)
    np.testing.assert_array_equal(actual.dv.vectors, expected.dv.vectors)


@pytest.mark.parametrize(
    ("examples", "options", "reason"),
    [
        (SENTENCES, {"max_vocab_size": 30}, "max_vocab_size"),
        (["abc", "abd"] * 5, {}, "is a string"),
        (SENTENCES, {"alpha": -0.01}, "alpha"),
    ],
)
def test_unsupported_call_logs_one_line(models, get_fallbacks, examples, options, reason):
    actual = create_model(models, "Word2Vec", examples, **options)
    (message,) = get_fallbacks()
    assert reason in message and actual.syn1neg.any()
    fastvec.unpatch_gensim()
    assert actual.wv.index_to_key == create_model(models, "Word2Vec", examples, **options).wv.index_to_key


def test_short_calls_on_a_large_vocabulary_run_gensims_code(models, get_fallbacks):
    model = create_model(models, "Word2Vec")
    model.build_vocab_from_freq({f"w{index}": 5 for index in range(1000)})
    assert [train_model(model, [["w1", "w2"]], epochs=1) for _ in range(2)] == [(2, 2)] * 2
    (message,) = get_fallbacks()
    assert "fewer tokens" in message
