from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from nigdm_pymc import Model


@pytest.fixture(scope="session")
def quick():
    """Options for short chains in this process, which saves starting a worker."""
    with ThreadPoolExecutor(1) as executor:
        yield {"draws": 60, "tune": 60, "chains": 2, "executor": executor, "progressbar": False}


@pytest.fixture(scope="session")
def wiener():
    return Model(pd.DataFrame({"trial": range(60)}), sv=0, sn=0, lapse=0)
