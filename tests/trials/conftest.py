import warnings

import pytest

from nigdm_pymc import Notice, read_trials


@pytest.fixture(scope="session")
def read():
    """`read_trials`, giving also the text of its notices. Any other warning is an error."""

    def read(source, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", Notice)
            trials = read_trials(source, **options)
        return trials, "\n".join(str(one.message) for one in caught)

    return read


@pytest.fixture
def write(tmp_path):
    def write(content, name="trials.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
