import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nigdm_pymc.compiled import elementary, lanes
from nigdm_pymc.compiled.jit import LANES, kernel


@kernel
def _results(x, out):
    own = lanes.load(x, 0)
    lanes.store(out[0], 0, lanes.exp(own))
    for k in range(LANES):
        out[1, k] = elementary.exp(x[k])
    lanes.store(out[2], 0, (2 - own) * own / 3.0 + lanes.counting(1.0))
    lanes.store(out[3], 0, lanes.if_below(own, 0.0, lanes.sqrt(lanes.absolute(own)), 1.0))
    lanes.add_to(lanes.doubles_at(out.ctypes.data), 4 * LANES, lanes.flipped(own))
    lanes.store(out[5], 0, lanes.polynomial((1.0, 2.0, 3.0), own))
    return lanes.total(own), lanes.largest(own), lanes.lane(own, 3)


@given(st.lists(st.floats(-800, 699), min_size=LANES, max_size=LANES))
def test_lanes_compute_what_numpy_does(values):
    x, out = np.array(values), np.ones((6, LANES))
    numbers = _results(x, out)
    np.testing.assert_allclose(out[0], out[1], rtol=1e-12)
    np.testing.assert_allclose(out[0], np.where(x > -700, np.exp(x), 0), rtol=1e-12)
    expected = [(2 - x) * x / 3 + np.arange(1, 9), np.where(x < 0, np.abs(x) ** 0.5, 1)]
    np.testing.assert_allclose(out[2:], [*expected, 1 + x[::-1], 1 + 2 * x + 3 * x**2], atol=1e-9)
    np.testing.assert_allclose(numbers, [x.sum(), x.max(), x[3]], atol=1e-9)
