"""Selects the kernel build for this processor. FASTVEC_SIMD overrides the choice."""

import importlib
import os
from types import ModuleType

from fastvec._native.cpu import detect_simd_levels

MODULES = {"avx512": "fastvec._core_avx512", "avx2": "fastvec._core_avx2", "baseline": "fastvec._core"}
AVAILABLE = detect_simd_levels()
LEVEL = os.environ.get("FASTVEC_SIMD", "").lower() or AVAILABLE[0]
if LEVEL not in AVAILABLE:
    raise ImportError(f"FASTVEC_SIMD is {LEVEL!r}, but this processor supports only: {', '.join(AVAILABLE)}")


def load_level(level: str) -> ModuleType:
    return importlib.import_module(MODULES[level])


core = load_level(LEVEL)

__all__ = ["AVAILABLE", "LEVEL", "core", "load_level"]
