"""The models, under the module names that gensim gives them."""

from fastvec._utils.imports import lazy_names

_HOMES = {
    "Doc2Vec": "doc2vec",
    "FastText": "fasttext",
    "GloVe": "glove",
    "KeyedVectors": "keyedvectors",
    "PPMI": "ppmi",
    "Phrases": "phrases",
    "SVD": "svd",
    "Word2Vec": "word2vec",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
