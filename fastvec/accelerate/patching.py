"""Replaces public methods of gensim's classes, and restores them. It imports neither gensim nor NumPy."""

import functools
import importlib.util
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType

import wrapt

from fastvec.accelerate.fallback import UnsupportedError, logger

SUPPORTED_MAJOR_VERSION = "4"


@dataclass
class _PatchState:
    is_active: bool = False
    # By class and method name: gensim's function and its wrapper.
    methods: dict[tuple[type, str], tuple[Callable, Callable]] = field(default_factory=dict)
    logged_reasons: set[str] = field(default_factory=set)


_state, _lock = _PatchState(), threading.Lock()


def _log_fallback(reason: str) -> None:
    if reason not in _state.logged_reasons:
        _state.logged_reasons.add(reason)
        logger.warning("not accelerated: %s", reason)


def _wrap_method(original: Callable, replacement: Callable) -> Callable:
    @functools.wraps(original)
    def call_method(*arguments: object, **keywords: object) -> object:
        # A reference to this wrapper may outlive the patch, as in another library's wrapper.
        if _state.is_active:
            try:
                return replacement(original, *arguments, **keywords)
            except UnsupportedError as error:
                _log_fallback(f"{error}; gensim's own code runs")
        return original(*arguments, **keywords)

    return call_method


def _install_wrappers(gensim: ModuleType) -> None:
    if not _state.is_active:
        return
    if (version := getattr(gensim, "__version__", "unknown")).partition(".")[0] != SUPPORTED_MAJOR_VERSION:
        return _log_fallback(f"gensim's version is {version}; expected {SUPPORTED_MAJOR_VERSION}.x")
    from fastvec.accelerate.methods import REPLACEMENTS

    with _lock:
        for (owner, name), replacement in REPLACEMENTS.items():
            if (owner, name) not in _state.methods:
                original = vars(owner)[name]
                _state.methods[owner, name] = original, (wrapper := _wrap_method(original, replacement))
                setattr(owner, name, wrapper)


def patch_gensim() -> None:
    """Make gensim's `Word2Vec`, `FastText` and `Doc2Vec` read their corpus and train through fastvec.

    The models remain gensim's objects, and existing ones are accelerated too. The call works before or after
    gensim is imported, and a repeated call has no further effect. If gensim 4 is not installed, and for
    each feature that only gensim implements, the logger "fastvec.accelerate" gets one warning.

    Examples
    --------
    >>> fastvec.patch_gensim()
    >>> model = gensim.models.Word2Vec(corpus_file="corpus.txt")
    """
    _state.is_active = True
    if not sys.modules.get("gensim") and importlib.util.find_spec("gensim") is None:
        return _log_fallback("gensim is not installed")
    wrapt.register_post_import_hook(_install_wrappers, "gensim")


def unpatch_gensim() -> None:
    """Restore gensim's own methods. Calls in progress finish through fastvec, and models keep working."""
    with _lock:
        _state.is_active = False
        _state.logged_reasons.clear()
        for (owner, name), (original, wrapper) in list(_state.methods.items()):
            if vars(owner).get(name) is wrapper:  # Otherwise another library has wrapped the wrapper.
                setattr(owner, name, original)
                del _state.methods[owner, name]
