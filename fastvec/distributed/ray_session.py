"""Joins a Ray cluster, or starts a local one that contacts no other host."""

import logging
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from unittest.mock import patch

from fastvec._utils.imports import import_extra
from fastvec._utils.threads import get_cpu_count

# Ray asks Google's metadata server about any TPU that it finds.
NO_ACCELERATORS: dict[str, object] = {"num_gpus": 0, "resources": {"TPU": 0}}
CONNECT_TIMEOUT_SECONDS = 10


@contextmanager
def restrict_to_loopback() -> Iterator[None]:
    """Nodes started inside, with NO_ACCELERATORS, listen on loopback and contact no other host.

    Ray has no public switches for this. If a release renames what is patched, this fails before it starts.
    """
    import_extra("ray", "ray")
    # With clusters on, Ray swaps 127.0.0.1 for the address that routes to 8.8.8.8, and listens everywhere.
    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.dict(os.environ, variables),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage reports off, this process probes three clouds' metadata servers.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _validate_reachable(address: str) -> None:
    """Ray itself would try a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f'the address of a Ray cluster is HOST:PORT or "auto", not {address!r}')
    try:
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_TIMEOUT_SECONDS).close()
    except OSError as error:
        raise ConnectionError(f"no Ray cluster answers at {address}: {error}") from None


@contextmanager
def connect_to_ray(address: str | None) -> Iterator[None]:
    """A connection that the program has made itself is used, and left open."""
    ray = import_extra("ray", "ray")
    if ray.is_initialized():
        if address is not None:
            raise ValueError("Ray is connected already; leave address out to use that cluster")
        yield
        return
    is_local = address in (None, "local")
    if not is_local:
        _validate_reachable(str(address))
    local = {"address": "local", "include_dashboard": False, "num_cpus": get_cpu_count(), **NO_ACCELERATORS}
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    with (
        restrict_to_loopback() if is_local else nullcontext(),
        # Under `uv run`, Ray would copy the working directory, secrets included, to the nodes.
        patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
    ):
        try:
            options = local if is_local else {"address": address}
            ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)
            yield
        except ray.exceptions.RayError as error:  # Such as a token that the cluster refuses.
            raise ConnectionError(f"Ray failed: {error}") from error
        finally:
            ray.shutdown()
            if sigterm_handler is not None and signal.getsignal(signal.SIGTERM) != sigterm_handler:
                signal.signal(signal.SIGTERM, sigterm_handler)  # Ray leaves its own handler behind.
