import gc
import os
import signal

os.environ.setdefault("MPLBACKEND", "agg")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("HYPOTHESIS_NO_PLUGINS", "1")
# The tests run JAX's code a few times, which does not repay optimising it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and several tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Imports and compilers make millions of objects that last, which the collector would keep visiting.
gc.set_threshold(50_000, 20, 20)

# With -n, a worker takes a whole file, so that its fits are made once. These files share theirs.
TOGETHER = (
    "results/test_arviz",
    "results/test_comparison",
    "results/test_nulls",
    "results/test_pred",
    "results/test_sensitivity",
    "report/",
)
FIRST = (
    # One worker compiles the kernels here,
    *TOGETHER,
    # while the other runs what needs none.
    "formulas/test_like_r",
    "trials/",
    "test_dependencies",
    # Long files go early, so that the workers end together.
    "families/diffusion/test_distribution",
    "theory/test_experiment",
    "studies/test_executors",
    "inference/test_samplers",
    "pymc_backend/",
    "families/test_every_family",
    "families/",
    "models/",
    "cli/",
    "studies/",
)


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in the same hook
def pytest_collection_modifyitems(config, items):
    def file_of(item):
        return item.nodeid.partition("::")[0].removeprefix("tests/")

    def place(item):
        return next((k for k, x in enumerate(FIRST) if file_of(item).startswith(x)), len(FIRST))

    if not hasattr(config, "workerinput"):
        return
    items.sort(key=place)
    for item in items:
        if not (item.get_closest_marker("manual") or item.get_closest_marker("slow")):
            group = "checks" if file_of(item).startswith(TOGETHER) else file_of(item)
            item.add_marker(pytest.mark.xdist_group(group))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="module")
def without_c():
    """Whatever its back end, PyTensor builds a C module for each kind of constant that it folds."""
    import pytensor

    with pytensor.config.change_flags(cxx=""):
        yield


@pytest.fixture
def uncompiled():
    """A function's own mode does not reach inner graphs or constant folding. This does."""
    import pytensor

    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield
