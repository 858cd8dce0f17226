"""Setting draws against what is known of their distribution."""

import numpy as np

from nigdm_pymc.inference.diagnostics import Diagnostics


def assert_means(values, expected):
    """Within four Monte Carlo errors, which must themselves be small."""
    values = np.atleast_3d(values).astype(float)
    ess = Diagnostics().table(values, statistics=["ess_bulk"])["ess_bulk"].to_numpy()
    assert ess.min() > 2000
    assert (abs(values.mean((0, 1)) - expected) < 4 * values.std((0, 1)) / np.sqrt(ess)).all()
