"""Less work for Python's garbage collector, in a command that owns its process."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Imports make many lasting objects, and going through them takes a tenth of a small fit.

    This is not for a loop over many fits, whose draws would then be freed late.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
