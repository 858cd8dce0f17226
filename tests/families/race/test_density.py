"""The races' densities, tails, gradients and draws, against independent numbers."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from families.diffusion.routes import INTERPRETED, by_kernel
from families.diffusion.tables import races
from families.race.exact import log_density
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from nigdm_pymc.families.race.process import KINDS, RaceProcess
from nigdm_pymc.likelihood.block import CDF, DENSITY, SURVIVAL
from nigdm_pymc.likelihood.graph import log_probability
from nigdm_pymc.likelihood.pointwise import evaluate
from nigdm_pymc.likelihood.responses import numbered_codes

every_kind = pytest.mark.parametrize("kind", KINDS)


def race(kind, *accumulators, **shared):
    """A process and its inputs. An accumulator is (v, a, sv, and sn or start)."""
    process = RaceProcess(kind, numbered_codes(len(accumulators)))
    inputs = {
        f"{name}_{k}": x
        for k, own in enumerate(accumulators, 1)
        for name, x in zip(process.kind.each, own, strict=True)
    }
    return process, {"t": 0.0, "response": 1.0} | inputs | shared


def wide(kind, rng, size=None, noise=True):
    """An accumulator from far beyond the usual values."""

    def spread(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high), size))

    v, a, there = rng.normal(2, 4, size), spread(0.05, 8), rng.random((2, size or 1)) < 0.7
    there = there if size else there[:, 0]
    if kind == "ballistic":
        return v, a, spread(0.1, 3), there[0] * spread(1e-7, 8)
    return v, a, there[0] * spread(0.01, 4), noise * there[1] * rng.uniform(0.02, 0.98, size)


@every_kind
def test_the_reference_table(kind):
    assert races(by_kernel, kind)[0] < 2e-7


@pytest.mark.parametrize(
    ("kind", "noise", "count"),
    [("ballistic", False, 300), ("diffusion", False, 300), ("diffusion", True, 12)],
)
def test_far_into_the_tails(kind, noise, count):
    rng = np.random.default_rng(1)
    pair, times = [wide(kind, rng, count, noise) for _ in (1, 2)], np.geomspace(1e-3, 1e3, count)
    rows = zip(times, *map(np.transpose, pair), strict=True)
    expected = [float(log_density(kind, *row)) for row in rows]
    np.testing.assert_allclose(evaluate(*race(kind, *pair, rt=times))[0], expected, 1e-9, 1e-7)


def test_without_sv_and_sn_it_is_the_racing_diffusion_model():
    own, times = [(2.5, 1.2, 0, 0), (0.7, 0.9, 0, 0), (1.4, 1.5, 0, 0)], np.geomspace(0.02, 9, 40)
    first, *others = (stats.invgauss(1 / (a * v), scale=a * a) for v, a, _, _ in own)
    expected = first.logpdf(times) + sum(x.logsf(times) for x in others)
    np.testing.assert_allclose(evaluate(*race("diffusion", *own, rt=times))[0], expected, 1e-11)


@every_kind
@pytest.mark.parametrize("st", [0, 0.2])
@pytest.mark.parametrize("side", [DENSITY, SURVIVAL])
def test_everything_is_finite_at_any_time(kind, st, side):
    rng, times = np.random.default_rng(2), np.geomspace(1e-14, 1e8, 3000)
    own = [wide(kind, rng, len(times)) for _ in range(3)]
    process, p = race(kind, *own, rt=0.1 - st / 2 + times, t=0.1, st=st)
    assert np.isfinite(evaluate(process, p, side, process.inputs)).all()


@every_kind
@pytest.mark.parametrize("st", [0, 0.2])
@pytest.mark.parametrize("side", [DENSITY, SURVIVAL])
def test_every_partial_matches_differences(kind, st, side):
    rng, times = np.random.default_rng(3), np.geomspace(0.03, 20, 200)
    own = [wide(kind, rng, len(times)) for _ in range(3)]
    process, p = race(kind, *own, rt=0.2 - st / 2 + times, t=0.2, st=st, response=2.0)
    names = tuple(name for name in p if name != "response")
    value, *partials = evaluate(process, p, side, names)
    for name, partial in zip(names, partials, strict=True):
        step = 1e-5 * np.abs(p[name])
        up, down = (evaluate(process, p | {name: p[name] + x}, side)[0] for x in (step, -step))
        # With st a step can change how the window is divided, which moves the value a little.
        room = (2e-7 if st else 1e-10) + 1e-13 * np.abs(value) + 1e-5 * np.abs(up - down)
        assert (np.abs(up - down - 2 * step * partial) < room).all(), name


def test_the_partial_in_start_has_its_limit_at_zero():
    process, p = race("ballistic", (2, 1, 1, 0), (1, 1, 1, 0), rt=np.array([0.1, 0.5, 4]))
    names = ("start_1", "a_1", "start_2", "a_2")
    found = evaluate(process, p, partials=names)[1:]
    np.testing.assert_allclose(found[::2], found[1::2] / 2, rtol=1e-10)


@every_kind
@pytest.mark.parametrize("side", [DENSITY, SURVIVAL])
def test_the_window_of_st_is_the_mean_over_t(kind, side):
    rng, count = np.random.default_rng(4), 150
    own = [np.array(wide(kind, rng, count)) for _ in range(2)]
    width, last = rng.uniform(0.01, 0.6, count), np.geomspace(0.02, 5, count)
    process, p = race(kind, *own, rt=0.3 - width / 2 + last, t=0.3, st=width)
    nodes, weights = np.polynomial.legendre.leggauss(10)
    shares = ((np.arange(150)[:, None] + (1 + nodes) / 2) / 150).ravel()
    # The nodes crowd at both ends, where the integrand can be steep.
    shares, weights = (
        np.sin(shares * np.pi / 2) ** 2,
        np.tile(weights, 150) * np.sin(shares * np.pi),
    )
    inside = np.minimum(width, last)
    times = last[:, None] - inside[:, None] * shares
    logs = evaluate(*race(kind, *(x[..., None] for x in own), rt=times), side)[0]
    largest = logs.max(axis=1)
    mean = largest + np.log(
        np.exp(logs - largest[:, None]) @ weights / weights.sum() * inside / width
    )
    if side == SURVIVAL:
        mean = np.where(
            inside < width, np.log(np.exp(np.fmax(mean, -99)) + (1 - inside / width) / 2), mean
        )
    np.testing.assert_allclose(evaluate(process, p, side)[0], mean, atol=1e-6, rtol=1e-8)


def test_a_narrow_peak_is_found_wherever_it_lies_in_the_window():
    ends = np.linspace(0.02, 0.2, 500)  # the winner all but surely finishes near 0.0057 s
    own = (8.8, 0.05, 0.22, 0), (9.7, 0.2, 0.3, 0)
    found = evaluate(*race("ballistic", *own, rt=0.1 + ends, t=0.2, st=0.2))[0]
    np.testing.assert_allclose(found, np.log(1 / 0.2), atol=1e-6)


@pytest.mark.usefixtures("without_c")
@every_kind
@pytest.mark.parametrize("side", [DENSITY, SURVIVAL])
def test_the_graph_has_the_same_values_and_gradient(kind, side):
    rng, times = np.random.default_rng(5), np.geomspace(0.01, 30, 100)
    process, p = race(kind, *(wide(kind, rng, len(times)) for _ in range(2)), rt=times)
    inputs = {name: pt.dvector(name) for name in p if np.ndim(p[name])}
    value = log_probability(process, p | inputs, side)
    outputs = [value, *pytensor.grad(value.sum(), [*inputs.values()])]
    with np.errstate(all="ignore"):
        found = pytensor.function([*inputs.values()], outputs, mode=INTERPRETED)(
            *map(p.get, inputs)
        )
    np.testing.assert_allclose(found, evaluate(process, p, side, tuple(inputs)), 1e-5, 1e-5)


@every_kind
@settings(max_examples=10)
@given(seed=st.integers(0, 2**31))
def test_draws_follow_the_density_and_may_never_end(kind, seed):
    rng = np.random.default_rng(seed)
    own = [(rng.normal(0.3, 1.2), rng.uniform(0.5, 2), *wide(kind, rng)[2:]) for _ in range(3)]
    process, p = race(kind, *own, t=0.2, st=0.1)
    rt, response = process.draws.many(rng, process.rows(p, 20_000)).T
    times, codes = 0.15 + np.geomspace(1e-4, 1e5, 3001), np.array(process.codes)[:, None]
    density = np.exp(evaluate(process, p | {"rt": times, "response": codes})[0])
    expected = np.diff(integrate.cumulative_simpson(density, x=times, initial=0)[:, ::100])
    found = [np.histogram(rt[response == code], times[::100])[0] for code in process.codes]
    later = 3 * np.exp(evaluate(process, p | {"rt": times[-1]}, SURVIVAL)[0])
    assert expected.sum() + later == pytest.approx(1, abs=1e-5)
    expected, found = (
        len(rt) * np.r_[expected.ravel(), later],
        np.r_[np.ravel(found), (rt > 1e5).sum()],
    )
    assert (np.abs(found - expected) < 5 * np.sqrt(expected) + 3).all()
    assert ((response == 0) == np.isinf(rt)).all()


def test_the_chance_of_never_finishing_has_its_closed_form():
    process, p = race("diffusion", (-0.4, 1, 0, 0), (-1, 0.5, 0, 0.5), rt=np.inf)
    expected = (1 - np.exp(-0.8)) * (1 - (1 + 0.25) ** -4)
    tails = (2 * np.exp(evaluate(process, p, side)[0]) for side in (SURVIVAL, CDF))
    assert [*tails] == pytest.approx([expected, 1 - expected], abs=1e-9)
