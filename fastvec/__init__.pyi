from . import analysis as analysis
from . import counts as counts
from . import data as data
from . import evaluate as evaluate
from . import integrations as integrations
from . import models as models
from . import utils as utils
from .accelerate.patching import patch_gensim as patch_gensim
from .accelerate.patching import unpatch_gensim as unpatch_gensim
from .counts.cooccurrence import cooccurrence as cooccurrence
from .counts.ppmi import ppmi as ppmi
from .counts.term_document import term_document as term_document
from .counts.tfidf import tfidf as tfidf
from .data.corpus import Corpus as Corpus
from .models.doc2vec import Doc2Vec as Doc2Vec
from .models.fasttext import FastText as FastText
from .models.glove import GloVe as GloVe
from .models.keyedvectors import KeyedVectors as KeyedVectors
from .models.loading import load as load
from .models.loading import save as save
from .models.phrases import Phrases as Phrases
from .models.ppmi import PPMI as PPMI
from .models.svd import SVD as SVD
from .models.tfidf import TfidfVectorizer as TfidfVectorizer
from .models.word2vec import Word2Vec as Word2Vec

__version__: str
