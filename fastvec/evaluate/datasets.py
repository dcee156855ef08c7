"""The standard datasets. They are implemented in `io`, since `KeyedVectors` also reads them by name."""

from fastvec.io.datasets import fetch

__all__ = ["fetch"]
