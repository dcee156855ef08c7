"""PyTorch's thread count, precision and matrix products on this CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

from fastvec._utils.imports import import_extra
from fastvec._utils.threads import get_cpu_count, resolve_workers

# PyTorch and transformers are optional, so their types cannot be imported.
Tensor: TypeAlias = Any
Module: TypeAlias = Any


def has_fast_bfloat16() -> bool:
    cpu = import_extra("torch", "torch").cpu
    # Older versions of PyTorch have no public query.
    return hasattr(cpu, "get_capabilities") and bool(cpu.get_capabilities().get("avx512_bf16"))


def enable_onednn(network: Module) -> None:
    """Runs float32 linear layers in oneDNN, for inference only. MKL, the default, is half as fast on AMD."""
    torch = import_extra("torch", "torch")
    # torch.compile emits this operator, which has no public name.
    if torch.backends.mkl.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for layer in network.modules():
            if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
                layer.forward = partial(_apply_onednn_linear, layer.weight, layer.bias)


def _apply_onednn_linear(weight: Tensor, bias: Tensor, inputs: Tensor) -> Tensor:
    return import_extra("torch", "torch").ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


@contextmanager
def limit_torch_threads(workers: int | None) -> Iterator[None]:
    """Sets PyTorch's global thread count, and restores it on exit."""
    torch = import_extra("torch", "torch")
    previous_count = torch.get_num_threads()
    # PyTorch's threads spin while they wait, so oversubscription is very slow.
    torch.set_num_threads(min(resolve_workers(workers), get_cpu_count()))
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)
