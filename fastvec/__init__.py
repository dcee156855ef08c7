"""Fast word embeddings on a CPU, with gensim's API."""

import lazy_loader

from fastvec._class_paths import register_class_paths

__version__ = "0.2.0"

# The public names are listed in __init__.pyi, and imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
register_class_paths()
