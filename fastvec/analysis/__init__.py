"""Analyses of word vectors: bias, semantic change, lexicons, WordNet relations and plots."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
