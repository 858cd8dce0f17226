"""What a command does about its terminal: narrow encodings, output that fails, and Ctrl-C."""

import _thread
import atexit
import codecs
import gc
import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..support.console import in_ascii

# Exit statuses, other than 0
NO_REPORT = 1
BAD_INPUT = 2
NOT_CONVERGED = 3
INTERRUPTED = 130  # as the shell reports Ctrl-C

_AGAIN_SECONDS = 0.05  # time enough to leave the callback that swallowed Ctrl-C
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


def say(message: str) -> None:
    """Print to standard error. A log on a full disk must not stop a fit."""
    with suppress(OSError):
        print(message, file=sys.stderr)


def _replacement(error: Any) -> tuple[str, int]:
    return in_ascii(error.object[error.start : error.end]), error.end


@contextmanager
def tolerant_output() -> Iterator[None]:
    """Write in ASCII what a stream cannot encode, and let no failed flush change the status."""
    codecs.register_error("nigdm", _replacement)
    streams = [x for x in (sys.stdout, sys.stderr) if isinstance(x, io.TextIOWrapper)]
    for stream in streams:
        stream.reconfigure(errors="nigdm")
    try:
        yield
    finally:
        for stream in streams:
            try:
                stream.flush()
            except OSError:  # left open, it would fail again at exit and change the status
                with suppress(OSError):
                    stream.close()


@contextmanager
def quiet_ctrl_c() -> Iterator[None]:
    """End with no traceback, even where a compiler or an import swallows or disguises Ctrl-C."""
    pressed = threading.Event()
    handler = signal.getsignal(signal.SIGINT)
    hook = sys.unraisablehook
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or handler is not signal.default_int_handler:  # such as a background job's
        yield
        return

    def interrupt(*_: Any) -> None:
        pressed.set()
        raise KeyboardInterrupt

    def swallowed(event: Any) -> None:
        if not pressed.is_set():
            hook(event)
        elif event.exc_type is KeyboardInterrupt:
            again = threading.Timer(_AGAIN_SECONDS, _thread.interrupt_main)
            again.daemon = True
            again.start()

    signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = swallowed
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if not pressed.is_set():
            raise
        sys.exit(INTERRUPTED)
    finally:
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)  # while libraries tidy up
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = hook
