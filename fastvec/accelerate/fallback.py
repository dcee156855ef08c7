"""How an accelerated method declines a call, which then runs gensim's code."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("fastvec.accelerate")
logging.getLogger("fastvec").addHandler(logging.NullHandler())  # Silent until logging is configured.


class UnsupportedError(Exception):
    """Raised before a call has changed the model or consumed its input. The message is the reason."""


@contextmanager
def decline_on_error() -> Iterator[None]:
    """What fastvec's validation refuses is left to gensim, which accepts it or raises its own error."""
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UnsupportedError(error) from error
