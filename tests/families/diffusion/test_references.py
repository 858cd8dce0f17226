"""The kernel and the graph against tables made elsewhere."""

import numpy as np
import pytest
from families.diffusion import tables
from helpers import shared


def test_direct_integration_over_the_precision(either):
    assert tables.direct(either)[0] <= 1e-7


def test_extremes_in_high_precision(either):
    np.testing.assert_array_less(tables.extremes(either), [1e-7, 1e-5])


def test_extremes_by_the_route_for_fixed_noise(either):
    np.testing.assert_array_less(tables.extremes(either, fixed_noise=True), [1e-10, 1e-8])


def test_two_options(either):
    assert tables.two_options(either)[0] <= 1e-5


def test_collapsing_boundaries(either):
    assert tables.collapsing(either)[0] <= 1e-6


def test_stan_without_ranges(either):
    errors = tables.stan(either, shared("reference/stan_wiener_lpdf.csv"), ranges=False)
    np.testing.assert_array_less(errors, 1e-7)


@pytest.mark.parametrize("file", ["stan_wiener_lpdf.csv", "stan_wiener_lcdf.csv"])
def test_every_row_of_stan(either, file):
    np.testing.assert_array_less(tables.stan(either, shared(f"reference/{file}")), 1e-5)


@pytest.mark.parametrize(
    ("sv", "expected"), [(0, (0.8102162, 0.19824447)), (1, (0.69777863, 0.24228186))]
)
def test_the_figures_that_other_tools_give(either, sv, expected):
    p = {"rt": 0.8, "response": np.array([1, -1]), "v": 1, "a": 1.5, "z": 0.4, "t": 0.3, "sv": sv}
    np.testing.assert_allclose(np.exp(either(p)["log"]), expected, rtol=1e-7)
