"""A corpus whose right answer is known: each sentence draws its words from one of a few topics."""

import numpy as np

from fastvec.models.doc2vec import TaggedDocument

STEMS = ("apple", "boat", "čaj", "drum")
TOPICS = [[f"{stem}{index}" for index in range(10)] for stem in STEMS]


def generate_sentences(topics, count, seed=0, length=12):
    """Sentence i is on topic i modulo their number, but for one word: GloVe needs all pairs to occur."""
    random = np.random.default_rng(seed)
    topic_ids = np.tile(np.arange(count)[:, None] % len(topics), length)
    topic_ids[np.arange(count), random.integers(length, size=count)] = random.integers(
        len(topics), size=count
    )
    return np.array(topics)[topic_ids, random.integers(len(topics[0]), size=topic_ids.shape)].tolist()


def tag_sentences(sentences, first=0):
    return [TaggedDocument(words, [index]) for index, words in enumerate(sentences, first)]


def compute_purity(vectors, labels):
    """The fraction of vectors whose nearest neighbour has their label."""
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = unit_vectors @ unit_vectors.T
    np.fill_diagonal(cosines, -2)
    return np.mean(np.asarray(labels)[cosines.argmax(axis=1)] == labels)


def compute_word_purity(wv, topics=TOPICS):
    words = [(word, index) for index, topic in enumerate(topics) for word in topic]
    return compute_purity(np.array([wv[word] for word, _ in words]), [index for _, index in words])


def compute_document_purity(vectors):
    return compute_purity(vectors, np.arange(len(vectors)) % len(TOPICS))


SENTENCES = generate_sentences(TOPICS, 400)
NEW_TOPIC = [f"eel{index}" for index in range(10)]
MORE = generate_sentences([*TOPICS, NEW_TOPIC], 400, seed=1)
SMALL = {"vector_size": 12, "sample": 0, "workers": 1, "epochs": 5}
