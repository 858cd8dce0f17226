"""What the tests share."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def shared(path):
    """A file of third-party data, which lies beside the checkout. Without it the test skips."""
    file = ROOT.parent / "shared" / path
    if not file.exists():
        pytest.skip(f"../shared/{path} is absent")
    return file
