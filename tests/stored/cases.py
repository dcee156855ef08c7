"""The objects that the fixtures hold, and the values by which a loaded object is compared.

This module runs under every version that has written fixtures, so only `train_replicas` uses internal names.
"""

import dataclasses
import importlib.util
import io
from pathlib import Path

import numpy as np
from scipy import sparse

import fastvec
from fastvec import (
    PPMI,
    SVD,
    Corpus,
    Doc2Vec,
    FastText,
    GloVe,
    KeyedVectors,
    Phrases,
    TfidfVectorizer,
    Word2Vec,
    analysis,
    evaluate,
)
from fastvec.integrations.pooling import TextPooler
from fastvec.integrations.ray import Pace
from fastvec.models import doc2vec, word2vec
from fastvec.models.doc2vec import TaggedDocument

DIRECTORY = Path(__file__).parent
WORDS = [
    *("cat", "dog", "bird", "fish", "horse", "mouse"),
    *("red", "green", "blue", "black", "white", "grey"),
    *("one", "two", "three", "four", "five", "six"),
]
SENTENCES = [
    [WORDS[6 * (line % 3) + (line // 3 + index * index + line // 7 * index) % 6] for index in range(5)]
    + [["new", "york"], ["bank", "of", "england"], ["of", "new"], []][line % 4]
    for line in range(36)
]
TEXTS = [" ".join(sentence).capitalize() + "." for sentence in SENTENCES]
QUERY_TEXTS = ["Cat, dog and New York.", "red green blue", "unknown"]
CUSTOM_SCORER_THRESHOLD = 8
OPTIONS = {"vector_size": 4, "min_count": 1, "workers": 1, "seed": 3}
# Relative, so that a pickle holds no directory name. Builders and tests run in a directory with these files.
TEXT_FILES = {
    "text/corpus.txt": "".join(" ".join(sentence) + "\n" for sentence in SENTENCES[:4]),
    "brown/ca01": "The/at cat/nn sat/vbd ./.\n",
    "long.txt": "".join(" ".join(sentence) + "\n" for sentence in SENTENCES * 40),
}


def write_text_files():
    for name, text in TEXT_FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def split_lowercase(text):
    return text.lower().rstrip(".").split()


def score_bigram_count(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
    return float(bigram_count)


def keep_all_words(word, count, min_count):
    return fastvec.utils.RULE_KEEP


class UserWord2Vec(Word2Vec):
    pass


def set_attributes(instance, **attributes):
    for name, value in attributes.items():
        setattr(instance, name, value)
    return instance


def build_vectors():
    values = np.sin(np.arange(4.0 * len(WORDS)) ** 2).reshape(-1, 4).astype(np.float32)
    vectors = KeyedVectors.from_arrays(list(WORDS), values)
    for index, word in enumerate(WORDS):
        vectors.set_vecattr(word, "count", 100 - index)
    return vectors


def build_aliased_vectors():
    vectors = build_vectors()
    vectors.key_to_index["kitten"] = 0
    vectors.set_vecattr("dog", "part", "noun")
    return set_attributes(vectors, note="from a user")


def build_locked_word2vec():
    model = Word2Vec(**OPTIONS)
    model.build_vocab(SENTENCES)
    model.wv.vectors_lockf = (np.arange(len(model.wv)) % 2).astype(np.float32)
    model.train(SENTENCES, total_examples=len(SENTENCES), epochs=2)
    return model


def call_method(instance, method_name):
    getattr(instance, method_name)(SENTENCES)
    return instance


def build_doc2vec(make_tag, **options):
    documents = [TaggedDocument(words, [make_tag(index)]) for index, words in enumerate(SENTENCES)]
    return Doc2Vec(documents, **OPTIONS, **options)


def build_phrases(**options):
    return Phrases(SENTENCES, min_count=2, connector_words=frozenset({"of"}), workers=1, **options)


def build_skip_thought():
    from fastvec.integrations.skip_thought import SkipThought

    return SkipThought(SENTENCES, word_size=4, epochs=1, batch_size=8, **OPTIONS)


def build_pipeline(first_step=None):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    from fastvec.integrations.scikit_learn import TextEmbedder

    first_step = first_step or TextEmbedder(build_vectors(), "tfidf", tokenize="words")
    return make_pipeline(first_step, LogisticRegression()).fit(TEXTS, np.arange(len(TEXTS)) % 3)


def build_word_pairs():
    return evaluate.WordPairs("pairs", WORDS[:6], WORDS[6:12], [1.0, 4.0, 2.0, 8.0, 5.0, 7.0])


def extend_lexicon():
    vectors = KeyedVectors.from_arrays(
        [f"w{index}" for index in range(24)], np.sin(np.arange(48.0)).reshape(-1, 2)
    )
    return analysis.extend_lexicon(vectors, {f"w{index}": index % 5 for index in range(22)})


def evaluate_word_pairs():
    Path("pairs.tsv").write_text("cat\tdog\t1\nred\tblue\t5\none\tsix\t3\n")
    return build_vectors().evaluate_word_pairs("pairs.tsv")


def reload_object(instance):
    instance.save(stream := io.BytesIO())
    return fastvec.load(io.BytesIO(stream.getvalue()))


def find_semantic_change():
    earlier, later = build_vectors(), build_vectors()
    later["cat"] = later["red"]
    return analysis.semantic_change({"then": earlier, "now": later}, topn=1, neighbours=2)


def build_phrased_pooler():
    corpus = Corpus.from_texts(TEXTS, tokenize="words")
    corpus = Phrases(corpus, min_count=1, threshold=1)[corpus]
    return TextPooler(SVD(corpus, vector_size=4, min_count=1), "sif").fit(corpus)


# Each is stored by `save` and by `pickle`.
SAVED_CASES = {
    "pooler_phrases": build_phrased_pooler,
    "corpus": lambda: Corpus.from_texts(TEXTS, tokenize="words"),
    "corpus_files": lambda: Corpus("text", documents="files"),
    "corpus_integers": lambda: Corpus([[5, 7, 5], [], [9]]),
    "vocabulary": lambda: Corpus(SENTENCES).vocabulary,
    "vectors": build_vectors,
    "vectors_aliases": build_aliased_vectors,
    "vectors_empty": lambda: KeyedVectors(4),
    "vectors_mixed_keys": lambda: KeyedVectors.from_arrays([7, "a", ("b", 1)], np.eye(3, dtype=np.float32)),
    "vectors_sparse": lambda: PPMI(SENTENCES, min_count=1).wv,
    "vectors_subword": lambda: FastText(SENTENCES, bucket=16, **OPTIONS).wv,
    "vectors_float16": lambda: build_vectors().quantize("float16"),
    "vectors_int8": lambda: build_vectors().quantize("int8"),
    "vectors_parallel_int8": lambda: KeyedVectors.from_arrays(WORDS, build_vectors().vectors + 50).quantize(
        "int8"
    ),
    "vectors_pq": lambda: build_vectors().quantize("pq", code_size=2),
    "vectors_sparse_float16": lambda: PPMI(SENTENCES, min_count=1).wv.quantize("float16"),
    "vectors_sparse_int8": lambda: PPMI(SENTENCES, min_count=1).wv.quantize("int8"),
    "vectors_subword_int8": lambda: FastText(SENTENCES, bucket=500, **OPTIONS).wv.quantize(
        "int8", max_ngrams=150, ngram_code_size=2
    ),
    "word2vec": lambda: Word2Vec(SENTENCES, window=3, sample=0.1, compute_loss=True, comment="a", **OPTIONS),
    "word2vec_preset": lambda: Word2Vec(SENTENCES, preset="best", negative=3, **OPTIONS),
    "word2vec_preset_untrained": lambda: Word2Vec(preset="best", negative=3, **OPTIONS),
    "word2vec_sum": lambda: Word2Vec(SENTENCES, sg=1, vectors="sum", sample=0, **OPTIONS),
    "word2vec_hs": lambda: Word2Vec(SENTENCES, sg=1, hs=1, negative=0, sample=0, **OPTIONS),
    "word2vec_softmax": lambda: Word2Vec(SENTENCES, loss="softmax", sample=0, **OPTIONS),
    "word2vec_locks": build_locked_word2vec,
    "word2vec_tokenize": lambda: Word2Vec(corpus_file="text/corpus.txt", tokenize="words", **OPTIONS),
    "word2vec_user_attribute": lambda: set_attributes(Word2Vec(SENTENCES, **OPTIONS), note={"run": [1, 2]}),
    "word2vec_untrained": lambda: Word2Vec(**OPTIONS),
    "word2vec_scanned": lambda: call_method(Word2Vec(**OPTIONS), "scan_vocab"),
    "word2vec_vocabulary_only": lambda: call_method(Word2Vec(**OPTIONS), "build_vocab"),
    "fasttext": lambda: FastText(SENTENCES, bucket=16, min_n=2, max_n=4, sample=0, **OPTIONS),
    "fasttext_hs": lambda: FastText(SENTENCES, bucket=16, hs=1, negative=0, sample=0, **OPTIONS),
    "fasttext_unused_buckets": lambda: FastText(SENTENCES, bucket=500, sample=0, **OPTIONS),
    "fasttext_untrained": lambda: FastText(bucket=16, **OPTIONS),
    "doc2vec_integer_tags": lambda: build_doc2vec(int, sample=0),
    "doc2vec_sparse_tags": lambda: build_doc2vec(lambda index: 3 * index + 2, dm=0, sample=0),
    "doc2vec_string_tags": lambda: build_doc2vec("doc{}".format, dm=0, dbow_words=1, sample=0),
    "doc2vec_untrained": lambda: Doc2Vec(**OPTIONS),
    "phrases": lambda: build_phrases(threshold=1),
    "phrases_npmi": lambda: build_phrases(scoring="npmi", threshold=0.5, delimiter="-"),
    "phrases_custom_scorer": lambda: build_phrases(
        scoring=score_bigram_count, threshold=CUSTOM_SCORER_THRESHOLD
    ),
    "phrases_frozen": lambda: build_phrases(threshold=1).freeze(),
    "phrases_frozen_npmi": lambda: build_phrases(scoring="npmi", threshold=0.5).freeze(),
    "glove": lambda: GloVe(SENTENCES, window=3, epochs=3, x_max=10, **OPTIONS),
    "ppmi": lambda: PPMI(SENTENCES, window=2, min_count=1, shift=1.5, workers=1),
    "svd_ppmi": lambda: SVD(SENTENCES, window=2, **OPTIONS),
    "svd_tfidf": lambda: SVD(SENTENCES, weighting="tfidf", **OPTIONS),
    "tfidf": lambda: TfidfVectorizer(ngram_range=(1, 2), min_df=4, stop_words=["of"]).fit(TEXTS),
    "tfidf_no_idf": lambda: TfidfVectorizer(vocabulary=WORDS[:8], use_idf=False, norm="l1").fit(TEXTS),
    "skip_thought": build_skip_thought,
}
PICKLED_CASES = {
    "word2vec_subclass": lambda: set_attributes(UserWord2Vec(SENTENCES, **OPTIONS), note=split_lowercase),
    "word2vec_trim_rule": lambda: Word2Vec(trim_rule=keep_all_words, **OPTIONS),
    "corpus_tokenizer": lambda: Corpus.from_texts(TEXTS, tokenize=split_lowercase),
    "phrase_counts": lambda: build_phrases(threshold=1).vocab,
    "phrases_without_scorer": lambda: reload_object(SAVED_CASES["phrases_custom_scorer"]()),
    "phrased_sentences": lambda: build_phrases(threshold=1).freeze()[SENTENCES[:4]],
    "glove_untrained": lambda: GloVe(**OPTIONS),
    "tfidf_unfitted": lambda: TfidfVectorizer(min_df=2, sublinear_tf=True),
    "tfidf_tokenizer": lambda: TfidfVectorizer(tokenizer=split_lowercase, token_pattern=None).fit(TEXTS),
    "pooler_sif": lambda: TextPooler(build_vectors(), "sif", tokenize="words").fit(TEXTS),
    "pooler_mean": lambda: TextPooler(build_vectors(), tokenize=split_lowercase),
    "pooled": lambda: TextPooler(build_vectors()).pool(TEXTS[:3]),
    "pipeline_embedder": build_pipeline,
    "pipeline_tfidf": lambda: build_pipeline(TfidfVectorizer()),
    "labeled_matrix": lambda: fastvec.term_document(Corpus(SENTENCES[:6])),
    "tagged_document": lambda: TaggedDocument(["a", "b"], [0]),
    "line_sentence": lambda: word2vec.LineSentence("text/corpus.txt", max_sentence_length=4, limit=3),
    "path_line_sentences": lambda: word2vec.PathLineSentences("text"),
    "text8_corpus": lambda: word2vec.Text8Corpus("text/corpus.txt", max_sentence_length=7),
    "brown_corpus": lambda: word2vec.BrownCorpus("brown"),
    "tagged_line_document": lambda: doc2vec.TaggedLineDocument("text/corpus.txt"),
    "tagged_brown_corpus": lambda: doc2vec.TaggedBrownCorpus("brown"),
    "repeated_corpus": lambda: fastvec.utils.RepeatCorpusNTimes(SENTENCES[:2], 2),
    "clipped_corpus": lambda: fastvec.utils.ClippedCorpus(SENTENCES[:3], 2),
    "pace": lambda: Pace(rounds=7, least_tokens=1),
    "word_pairs": build_word_pairs,
    "analogies": lambda: evaluate.Analogies("mine", {"animals": [tuple(WORDS[:4])]}),
    "choices": lambda: evaluate.ChoiceQuestions("quiz", [evaluate.ChoiceQuestion("cat", "dog", ["red"])]),
    "labelled_texts": lambda: evaluate.LabelledTexts("topics", TEXTS[:4], ["a", "b", "a", "b"]),
    "scores": lambda: evaluate.compare(build_vectors(), [build_word_pairs()]),
    "pair_correlations": evaluate_word_pairs,
    "weat": lambda: analysis.weat(build_vectors(), WORDS[:2], WORDS[2:4], WORDS[4:6], WORDS[6:8]),
    "norm_difference": lambda: analysis.relative_norm_difference(
        build_vectors(), WORDS[:2], WORDS[2:4], WORDS[4:6]
    ),
    "direction": lambda: analysis.bias_direction(build_vectors(), [("cat", "dog"), ("red", "blue")]),
    "lexicon_extension": extend_lexicon,
    "changes": find_semantic_change,
    "relation_ranks": lambda: analysis.rank_pairs(build_vectors(), [("cat", "dog")]),
}
# The calls that wrote the checkpoints. "long.txt" has several chunks per epoch.
CHECKPOINT_CASES = {
    "word2vec": (Word2Vec, {"sg": 1, "compute_loss": True}),
    "word2vec_hs": (Word2Vec, {"hs": 1}),
    "word2vec_sum": (Word2Vec, {"sg": 1, "vectors": "sum"}),
    "word2vec_preset": (Word2Vec, {"preset": "best"}),
    "fasttext": (FastText, {"bucket": 64}),
    "fasttext_unused_buckets": (FastText, {"bucket": 500}),
    "doc2vec": (Doc2Vec, {"vector_size": 1}),
    "doc2vec_sparse_tags": (Doc2Vec, {"dm": 0, "sample": 0}),
    "replicas": (Word2Vec, {"sg": 1}),
    "replicas_preset": (Word2Vec, {"preset": "best"}),
    "replicas_fasttext": (FastText, {"bucket": 64}),
    "replicas_unused_buckets": (FastText, {"bucket": 500}),
}
REPLICA_PACE = {"rounds": 6, "least_tokens": 1, "joining_tokens": 1000}


def train_replicas(model, path, checkpoint_every):
    pace = Pace(**REPLICA_PACE)
    if importlib.util.find_spec("fastvec.plumbing"):  # Format version 1.
        from fastvec.data.shares import find_sources
        from fastvec.training.team import SimulatedTeam

        from fastvec.models.replicated import ReplicatedRun
        from fastvec.training.checkpoint import Checkpoint

        run = ReplicatedRun(model, SimulatedTeam(1), pace, Checkpoint(path, checkpoint_every))
        run.fit(find_sources(["long.txt"]), 2)
    else:
        from fastvec.distributed.replica_group import SimulatedReplicaGroup
        from fastvec.distributed.sharding import find_sources
        from fastvec.models.replicated import train_replicated
        from fastvec.training.checkpoint import CheckpointManager

        checkpoint = CheckpointManager(path, checkpoint_every)
        train_replicated(model, SimulatedReplicaGroup(1), find_sources(["long.txt"]), 2, pace, checkpoint)
    return model


def train_with_checkpoint(name, path, checkpoint_every=None, callbacks=()):
    model_class, options = CHECKPOINT_CASES[name]
    options = OPTIONS | options
    if name.startswith("replicas"):
        return train_replicas(model_class(**options), path, checkpoint_every)
    if name == "doc2vec_sparse_tags":
        options["documents"] = [
            TaggedDocument(words, [index % 3 * 5]) for index, words in enumerate(SENTENCES * 40)
        ]
    else:
        options["corpus_file"] = "long.txt"
    return model_class(checkpoint=path, checkpoint_every=checkpoint_every, callbacks=callbacks, **options)


def describe_run(model):
    is_dbow = isinstance(model, Doc2Vec) and not model.dm
    vectors = model.dv[[0, 5, 10]] if is_dbow else model.wv.vectors
    return {"epochs": model.epochs, "vectors": vectors.tolist(), "epoch_losses": model.epoch_losses}


MODEL_FIELDS = """
    vector_size window min_count max_vocab_size max_final_vocab sample seed workers alpha min_alpha epochs sg
    hs negative ns_exponent cbow_mean null_word sorted_vocab batch_words compute_loss comment shrink_windows
    exact loss vectors weight_decay preset corpus_count corpus_total_words train_count total_train_time
    min_alpha_yet_reached running_training_loss epoch_losses effective_min_count lifecycle_events layer1_size
    raw_vocab syn1neg syn1 wv trim_rule note
"""
VECTOR_FIELDS = "index_to_key key_to_index vector_size vectors vectors_lockf expandos note quantization"
PHRASE_FIELDS = "min_count threshold delimiter connector_words scoring"
COUNT_FIELDS = "window min_count max_final_vocab sample alpha seed workers wv"
# By class name. A field that an object lacks is not compared.
FIELDS = {
    "Corpus": "token_count ids offsets vocabulary names",
    "Vocabulary": "counts",
    "KeyedVectors": VECTOR_FIELDS,
    "SparseKeyedVectors": VECTOR_FIELDS,
    "FastTextKeyedVectors": VECTOR_FIELDS
    + " min_n max_n bucket vectors_vocab vectors_ngrams vectors_vocab_lockf vectors_ngrams_lockf",
    "Word2Vec": MODEL_FIELDS,
    "UserWord2Vec": MODEL_FIELDS,
    "FastText": MODEL_FIELDS,
    "Doc2Vec": MODEL_FIELDS + " dm dbow dbow_words dm_concat dm_tag_count",
    "Phrases": PHRASE_FIELDS + " max_vocab_size corpus_word_count vocab",
    "FrozenPhrases": PHRASE_FIELDS + " phrasegrams",
    "GloVe": COUNT_FIELDS
    + " vector_size epochs x_max exponent epoch_losses"
    + " word_vectors context_vectors word_biases context_biases",
    "PPMI": COUNT_FIELDS + " window_weighting add_k shift",
    "SVD": COUNT_FIELDS + " vector_size weighting power window_weighting add_k shift scheme dv",
    "TfidfVectorizer": "ngram_range min_df stop_words norm use_idf sublinear_tf tokenizer vocabulary_ idf_",
    "SkipThought": "vector_size losses gru_weights wv",
    "TextPooler": "weighting vectors",
    "LabeledMatrix": "row_labels column_labels",
    "Pipeline": "classes_",
}


def run_queries(instance):
    """Results that depend on the stored state alone, and not on a random number stream."""
    if isinstance(instance, KeyedVectors) and len(instance):
        key = instance.index_to_key[0]
        scores = [score for _, score in instance.most_similar([key], topn=2)]
        return [scores, instance["cats"] if hasattr(instance, "bucket") else None]
    if isinstance(instance, Doc2Vec) and instance.train_count:
        tags = (5, 35) if 35 in instance.dv else ("doc5", "doc35")
        return [instance.dv[tag] for tag in tags]
    if type(instance) is Word2Vec and instance.train_count and "cat" in instance.wv:
        if instance.hs:
            return instance.score(SENTENCES[:3], total_sentences=3)
        return [instance.keyed_vectors(which).vectors for which in ("input", "output")]
    if isinstance(instance, Corpus):
        return list(instance)
    if isinstance(instance, SVD) and instance.weighting == "tfidf":
        return instance.infer_vector(SENTENCES[0])
    if isinstance(instance, TfidfVectorizer) and hasattr(instance, "vocabulary_"):
        return instance.transform(QUERY_TEXTS).toarray()
    if isinstance(instance, TextPooler):
        return instance.pool(TEXTS[:3]).vectors
    name = type(instance).__name__
    if name.endswith("Phrases") and instance.threshold != CUSTOM_SCORER_THRESHOLD:
        return [[instance[sentence] for sentence in SENTENCES[:2]], instance.find_phrases(SENTENCES)]
    if name == "Vocabulary":
        return instance.keys_of(np.arange(len(instance.counts)))
    if name == "SkipThought":
        return instance.encode(SENTENCES[:2])
    if name == "Pipeline":
        return instance.predict_proba(TEXTS[:3])
    if name == "LabeledMatrix":
        return instance.toarray()
    return None


def describe_value(value):
    """`value` as JSON. An object becomes a dict of its public fields and its query results."""
    name = type(value).__name__
    if name in FIELDS:
        fields = {field: getattr(value, field) for field in FIELDS[name].split() if hasattr(value, field)}
        return {"class": name, **describe_value(fields | {"queries": run_queries(value)})}
    if value is None or isinstance(value, str | int | float):
        return value
    if name.startswith("Quantized"):
        return describe_value(value[np.arange(value.shape[0])])
    if sparse.issparse(value):
        return describe_value(value.toarray())
    if isinstance(value, np.ndarray | np.generic):
        return describe_value(value.tolist())
    if dataclasses.is_dataclass(value):
        return describe_value({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if hasattr(value, "items"):
        return {
            key if isinstance(key, str) else repr(key): describe_value(item) for key, item in value.items()
        }
    if isinstance(value, set | frozenset):
        return sorted(value)
    if callable(value):  # The name of a private function is free to change.
        is_public = value.__module__ == __name__ or value.__name__ in ("original_scorer", "npmi_scorer")
        return value.__name__ if is_public else "function"
    return [describe_value(item) for item in value]
