"""Ctrl-C, put off for as long as it would cost finished work."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

_after_sampling: ContextVar[ExitStack | None] = ContextVar("after_sampling", default=None)


@contextmanager
def postponed() -> Iterator[None]:
    """Ctrl-C takes effect when the block ends."""
    # Only the main thread is ever interrupted, and only a handler of Python's can be put back.
    in_main = threading.current_thread() is threading.main_thread()
    previous = signal.getsignal(signal.SIGINT)
    if not (in_main and callable(previous)):
        yield
        return
    pressed = []
    signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if pressed:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def postponed_after_sampling() -> Iterator[None]:
    """Once a `sampling` block inside this one is done, Ctrl-C waits for this one to end."""
    with ExitStack() as stack:
        token = _after_sampling.set(stack)
        try:
            yield
        finally:
            _after_sampling.reset(token)


@contextmanager
def sampling() -> Iterator[None]:
    """Marks a sampler's run, which Ctrl-C may always stop."""
    stack = _after_sampling.get()
    if stack is None:
        yield
        return
    try:
        stack.close()
        yield
    finally:  # a stopped run may follow a finished one, which is still to be saved
        stack.enter_context(postponed())
