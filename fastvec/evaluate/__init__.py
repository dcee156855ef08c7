"""Benchmarks for any `KeyedVectors`: word pairs, analogies, multiple choice and labelled texts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
