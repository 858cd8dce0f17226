"""The kernel and the graph against tables made elsewhere."""

import numpy as np
import pandas as pd
import pytest
from support import ROOT, shared

from diffusion.oracle import scaled_error, slope_error
from nigdm_pymc.diffusion.inputs import TWO_OPTION
from nigdm_pymc.diffusion.rules import DENSITY, EARLIER


def ours(name):
    table = pd.read_csv(ROOT / "tests" / "reference" / name)
    return {column: table[column].to_numpy(float) for column in table}


def from_stan(table):
    """Stan's t0 is the lower edge of the range of t."""
    same = {"rt": "rt", "a": "a", "v": "v", "z": "w", "sv": "sv", "sz": "sw", "st": "st0"}
    p = {name: table[column].to_numpy(float) for name, column in same.items()}
    p["t"] = table.t0.to_numpy() + p["st"] / 2
    return p | {"sn": 0.0, "response": np.where(table.boundary == "upper", 1.0, -1.0)}


def stan_gradient_errors(table, found):
    same = {"rt": "rt", "a": "a", "v": "v", "w": "z", "t0": "t", "sv": "sv", "sw": "sz"}
    partials = {column: found[name] for column, name in same.items()}
    # Where a width is 0, Stan reports 0 in place of the one-sided derivative.
    partials["st0"] = np.where(table.st0 > 0, found["st"] + found["t"] / 2, 0)
    return pd.DataFrame({k: slope_error(x, table[f"d_{k}"]) for k, x in partials.items()})


def test_direct_integration_over_the_precision(either):
    p = ours("nigdm_logpdf.csv")
    assert abs(either(p)["log"] - p["logpdf"]).max() <= 1e-7


def test_extremes_in_high_precision(either):
    p = ours("nigdm_extremes.csv")
    found = either(p)
    assert scaled_error(found["log"], p["logpdf"]).max() <= 1e-7
    for name in ("v", "a", "z", "t", "sv", "sn"):
        assert slope_error(found[name], p[f"d_{name}"]).max() <= 1e-5, name


def test_extremes_by_the_route_for_fixed_noise(either):
    table = ours("nigdm_extremes.csv")
    p = {name: column[table["sn"] == 0] for name, column in table.items() if name != "sn"}
    found = either(p)
    assert len(p["rt"]) > 10
    assert scaled_error(found["log"], p["logpdf"]).max() <= 1e-10
    for name in ("v", "a", "z", "t", "sv"):
        assert slope_error(found[name], p[f"d_{name}"]).max() <= 1e-8, name


def test_two_options(either):
    p = ours("two_option_logpdf.csv")
    assert abs(either(p, process=TWO_OPTION)["log"] - p["logpdf"]).max() <= 1e-5


def test_stan_without_ranges(either):
    table = pd.read_csv(shared("reference/stan_wiener_lpdf.csv")).query("sw == 0 and st0 == 0")
    p = {name: x for name, x in from_stan(table).items() if name not in ("sn", "sz", "st")}
    found = {"sz": 0, "st": 0} | either(p)
    assert abs(found["log"] - table.log_pdf.to_numpy()).max() <= 1e-7
    assert stan_gradient_errors(table, found).to_numpy().max() <= 1e-7


@pytest.mark.parametrize(
    ("file", "column", "side"),
    [("stan_wiener_lpdf.csv", "log_pdf", DENSITY), ("stan_wiener_lcdf.csv", "log_cdf", EARLIER)],
)
def test_every_row_of_stan(either, file, column, side):
    table = pd.read_csv(shared(f"reference/{file}"))
    if "note" in table:  # one published derivative is wrong, and its note has the right one
        corrected = table.note.str.extract(r"\(([\d.]+)\)")[0].astype(float)
        table["d_w"] = corrected.fillna(table.d_w)
    found = either(from_stan(table), side)
    assert abs(found["log"] - table[column].to_numpy()).max() <= 1e-5
    assert stan_gradient_errors(table, found).to_numpy().max() <= 1e-5


@pytest.mark.parametrize(
    ("sv", "expected"), [(0, (0.8102162, 0.19824447)), (1, (0.69777863, 0.24228186))]
)
def test_the_figures_that_other_tools_give(either, sv, expected):
    p = {"rt": 0.8, "response": np.array([1, -1]), "v": 1, "a": 1.5, "z": 0.4, "t": 0.3, "sv": sv}
    np.testing.assert_allclose(np.exp(either(p)["log"]), expected, rtol=1e-7)
