"""What the tests share."""

import importlib
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def shared(path):
    """A file of third-party data, which lies beside the checkout. Without it the test skips."""
    file = ROOT.parent / "shared" / path
    if not file.exists():
        pytest.skip(f"../shared/{path} is absent")
    return file


def study_module(name):
    """A command of validation/, whose other modules have the names of folders here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "validation")
        return importlib.import_module(name)


@contextmanager
def full_disk(room):
    """The system refuses to let any file of this process grow past `room` bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
