"""The line that says how far the sampler has come."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

type Progress = Callable[[int], None]  # any thread may tell it of further draws

_INTERVAL = 0.3  # seconds between two updates


@contextlib.contextmanager
def progress(label: str, total: int, show: bool) -> Iterator[Progress]:
    """A line for a terminal or a notebook. It is wiped at the end, and a log never gets it."""
    show = show and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    began = time.monotonic()
    shown = began
    lock = threading.Lock()
    done = 0
    line = ""

    def advance(count: int) -> None:
        nonlocal done, shown, line
        with lock:
            done += count
            now = time.monotonic()
            if show and now - shown > _INTERVAL:
                left = (now - began) * (total - done) / done
                text = f"{label}: {done / total:.0%} done, about {left:,.0f} s left"
                shown = now
                line = text.ljust(len(line))
                print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)
