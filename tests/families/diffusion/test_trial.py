"""A trial's log-probability, by the kernel and by the graph."""

import functools

import numpy as np
import pytest
from families.diffusion import oracle

from nigdm_pymc.families.diffusion.process import NIGDM, TWO_OPTION
from nigdm_pymc.families.diffusion.two_option import BELIEFS
from nigdm_pymc.likelihood.block import CDF, DENSITY, SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

ORDINARY = {"rt": 0.8, "response": 1.0, "v": 1.0, "a": 1.5, "z": 0.4, "t": 0.3, "sv": 0.7}
FULL = ORDINARY | {"sn": 0.4, "sz": 0.2, "st": 0.1}
SIDES = pytest.mark.parametrize("side", [DENSITY, CDF, SURVIVAL], ids=["at", "by", "after"])
# Each has its own graph, which takes a second or two to build.
KINDS = pytest.mark.parametrize(
    ("side", "ranges"),
    [
        (DENSITY, ()),
        (DENSITY, ("st",)),
        (DENSITY, ("sz",)),
        (DENSITY, ("sz", "st")),
        (CDF, ("sz", "st")),
        (SURVIVAL, ()),
        (SURVIVAL, ("sz", "st")),
    ],
    ids=lambda x: "+".join(x) if isinstance(x, tuple) else ["at", "after", "by"][x],
)


def sample(ranges, count, seed, **kind):
    return oracle.sample(np.random.default_rng(seed), count, **dict.fromkeys(ranges, True), **kind)


def without_zeros(p):
    return {name: x for name, x in p.items() if name not in ("sz", "st") or x.any()}


def with_lapses(p):
    rng, count = np.random.default_rng(0), len(p["rt"])
    return p | {"lapse": rng.uniform(0.01, 0.3, count), "lapse_max": rng.uniform(0.5, 4, count)}


def cases(base, *changes):
    """One trial for each change to `base`."""
    rows = [{"lapse": 0.0, "lapse_max": 2.0} | base | change for change in changes]
    return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}


def two_options(count, st=False):
    rng = np.random.default_rng(3)
    ranges = [(-1, 1), (0.5, 10), (1.5, 20), (0.5, 10)] * 2
    p = {name: rng.uniform(*ends, count) for name, ends in zip(BELIEFS, ranges, strict=True)}
    trials = sample(("st",) if st else (), count, 4)
    p |= {name: trials[name] for name in ("rt", "response", "a", "z")}
    p |= {name: trials[name] for name in ("t", "st")} if st else {"t": np.full(count, 0.005)}
    return with_lapses(p | {"rate": rng.uniform(0.5, 2, count)})


def assert_twins(by_kernel, by_graph, value, gradient):
    assert oracle.scaled_error(by_kernel["log"], by_graph["log"]).max() <= value
    for name in by_graph.keys() - {"log"}:
        assert oracle.slope_error(by_kernel[name], by_graph[name]).max() <= gradient, name


@functools.cache
def integrated(side, ranges, extreme):
    p = sample(ranges, 10 if len(ranges) == 2 else 60, 1, extreme=extreme)
    return p, oracle.exact(p, side)


@KINDS
@pytest.mark.parametrize("extreme", [False, True], ids=["ordinary", "extreme"])
def test_independent_integration(either, side, ranges, extreme):
    p, exact = integrated(side, ranges, extreme)
    errors = oracle.scaled_error(either(without_zeros(p), side)["log"], exact)
    limit = 1e-5 if ranges or side != DENSITY else 1e-7
    assert errors[(side == DENSITY) | (exact > -200)].max() <= limit


@SIDES
@pytest.mark.parametrize("ranges", [("st",), ("sz",), ("sz", "st")], ids="+".join)
def test_independent_integration_with_fixed_noise(kernel, side, ranges):
    p = sample(ranges, 30, 2, sn=False)
    assert oracle.scaled_error(kernel(p, side)["log"], oracle.spread(p, side)).max() <= 1e-5


def test_a_far_tail_with_a_small_sv(kernel):
    """These are a peak beside a long shelf, the hardest shape for the rule."""
    shelf = {"v": 6.26, "a": 22.5, "z": 0.99, "sv": 0.284, "rt": 0.755}
    late = {"v": 5.88, "a": 11.1, "z": 0.01, "sv": 0.392, "rt": 22.7}
    p = cases({"response": -1, "t": 0, "sn": 0, "sz": 0, "st": 0}, shelf, late)
    assert abs(kernel(p, SURVIVAL)["log"] - oracle.spread(p, SURVIVAL)).max() <= 1e-5


@KINDS
def test_the_kernel_has_the_gradient_of_the_graph(kernel, graph, side, ranges):
    p = without_zeros(with_lapses(sample(ranges, 12 if len(ranges) == 2 else 150, 5)))
    p["lapse"][::2] = 0
    limits = (1e-5, 1e-3) if ranges or side != DENSITY else (1e-9, 1e-6)
    assert_twins(kernel(p, side), graph(p, side), *limits)


@pytest.mark.parametrize(("side", "ranges"), [(DENSITY, ()), (DENSITY, ("st",)), (SURVIVAL, ())])
def test_the_gradient_of_the_graph_is_its_slope(graph, side, ranges):
    p = without_zeros(with_lapses(sample(ranges, 10, 6)))
    p["t"], p["rt"] = p["t"] + 0.1, p["rt"] + 0.1
    found = graph(p, side)
    for name in found.keys() - {"log"}:
        slope = oracle.slope(lambda q: graph(q, side)["log"], p, name)
        assert oracle.slope_error(found[name], slope).max() <= 1e-6, name


@pytest.mark.parametrize(("side", "st"), [(DENSITY, False), (DENSITY, True), (SURVIVAL, False)])
def test_two_options_agree_between_kernel_and_graph(kernel, graph, side, st):
    is_plain = side == DENSITY and not st
    p = two_options(40 if is_plain else 8, st)
    limits = (1e-9, 1e-6) if is_plain else (1e-5, 1e-3)
    assert_twins(kernel(p, side, TWO_OPTION), graph(p, side, TWO_OPTION), *limits)


@SIDES
def test_two_options_with_st_against_independent_integration(kernel, side):
    p = two_options(30 if side == DENSITY else 8, st=True)
    p["lapse"][::2] = 0
    exact = oracle.two_options_over_t(p, side)
    assert oracle.scaled_error(kernel(p, side, TWO_OPTION)["log"], exact).max() <= 1e-5


@pytest.mark.parametrize(("st", "limit"), [(False, 1e-5), (True, 1e-3)])
def test_the_quick_rule_for_two_options_is_close_and_has_its_own_gradient(kernel, st, limit):
    p = {"st": np.zeros(200)} | two_options(200, st)
    quick = kernel(p, process=TWO_OPTION.for_fitting())
    assert np.median(abs(quick["log"] - kernel(p, process=TWO_OPTION)["log"])) <= 1e-4
    for name in quick.keys() - {"log"}:
        slope = oracle.slope(lambda q: evaluate(TWO_OPTION.for_fitting(), q)[0], p, name)
        assert oracle.slope_error(quick[name], slope).max() <= limit, name


@SIDES
def test_ranges_of_zero_among_others_change_nothing(either, side):
    found = either(cases(FULL, {"sz": 0, "st": 0}, {}), side)
    alone = evaluate(NIGDM, FULL | {"sz": 0, "st": 0}, side=side, partials=("v", "z", "t"))
    np.testing.assert_allclose([found[k][0] for k in ("log", "v", "z", "t")], alone, atol=1e-5)
    np.testing.assert_allclose([found["sz"][0], found["st"][0]], 0, atol=1e-5)


@SIDES
def test_out_of_range_is_impossible_and_has_no_gradient(either, side):
    wrong = {"a": [0, -1, np.inf], "z": [0, 1], "t": [-0.1], "v": [np.inf, np.nan], "sv": [-1]}
    wrong |= {"sn": [-0.1, 1], "sz": [-0.1, 0.81], "st": [-0.1, 0.61], "lapse": [-0.1, 1.1]}
    wrong |= {"lapse_max": [0], "response": [0, 2], "rt": [np.nan]}
    found = either(cases(FULL, {}, *({k: x} for k, xs in wrong.items() for x in xs)), side)
    log = found.pop("log")
    assert np.isfinite(log[0])
    assert (log[1:] == -np.inf).all()
    assert all((partial[1:] == 0).all() for partial in found.values())


@pytest.mark.parametrize("base", [ORDINARY, ORDINARY | {"sn": 0.4}, FULL], ids=len)
def test_an_impossible_time_has_no_floor_and_no_gradient(either, base):
    times = [{"rt": rt} for rt in (0.249, 0.1, 0, -1, np.inf, -np.inf)]
    found = either(cases(base, *times, {"lapse": 1, "rt": 3}, {"lapse": 0.1, "rt": -1}))
    assert (found.pop("log") == -np.inf).all()
    assert all((partial == 0).all() for partial in found.values())


def test_there_is_no_floor_at_minus_66(either):
    time, v, a, w = np.array([2e-3, 1e-4, 1e-6]), -1.0, 1.5, 0.6
    found = either(ORDINARY | {"rt": time, "t": 0, "sv": 0})
    # So early, the other boundary plays no part, and the density is inverse Gaussian.
    expected = np.log(a * w / np.sqrt(2 * np.pi * time**3)) - (a * w + v * time) ** 2 / (2 * time)
    assert (expected < -66).all()
    np.testing.assert_allclose(found["log"], expected, rtol=1e-12)
    np.testing.assert_allclose(found["v"], a * w + v * time, rtol=1e-10)


@SIDES
def test_the_ends_of_each_range_are_valid(either, side):
    ends = [{"t": 0, "st": 0}, {"st": 0.6}, {"sz": 0.8}, {"sz": 1, "z": 0.5}, {"sn": 0}, {"sv": 0}]
    ends += [{"v": 0, "sv": 0, "sn": 0}, {"lapse": 1}, {"rt": 0.35}, {"rt": 0.3}]
    ends += [{"rt": 0.375, "t": 0.25, "st": 0.25}, {"rt": 2, "lapse": 0.1}]
    ends += [{"rt": 0.3, "sz": 0.8, "response": -1}, {"rt": 0.1, "lapse": 0.1}]
    for name, values in either(cases(FULL, *ends), side).items():
        assert np.isfinite(values).all(), name


@pytest.mark.parametrize("base", [ORDINARY | {"sn": 0.0}, FULL | {"sn": 0.0}], ids=len)
def test_a_decision_time_of_one_rounding_error_gives_no_nan(either, base):
    edge = 0.3 - base.get("st", 0) / 2
    found = either(cases(base, *({"rt": edge + k * 5e-17, "lapse": 0.1} for k in range(-2, 40))))
    np.testing.assert_allclose(found["log"], np.log(0.1 / 2 / 2))
    assert all(np.isfinite(partial).all() for partial in found.values())


def test_a_guess_alone_explains_an_anticipation(either):
    found = either(cases(FULL, {"rt": 0.12, "lapse": 0.05}))
    np.testing.assert_allclose(found["log"], np.log(0.05 / 2 / 2))
    np.testing.assert_allclose([found[k] for k in ("lapse", "lapse_max", "v")], [[20], [-0.5], [0]])


@pytest.mark.parametrize("sn", [0.0, 0.3, 0.7])
def test_st_is_smooth_where_its_range_crosses_the_rt(either, sn):
    """The exact slope in t is the difference of the plain density at the range's two ends."""
    p = {"rt": 0.4, "response": 1, "v": 2, "a": 1.2, "z": 0.5, "sv": 0.8, "sn": sn}
    t, st = 0.325 + np.concatenate([np.linspace(-0.05, 0.13, 60), [-1e-9, 0, 1e-9]]), 0.15
    found = either(p | {"t": t, "st": st})
    exact = oracle.spread(cases(p | {"st": st, "sz": 0}, *({"t": x} for x in t)))
    late, early = (np.exp(evaluate(NIGDM, p | {"t": t + edge})[0]) for edge in (st / 2, -st / 2))
    assert abs(found["log"] - exact).max() <= 1e-5
    assert oracle.slope_error(found["t"], (late - early) / st / np.exp(exact)).max() <= 1e-3


def test_a_trial_does_not_depend_on_its_neighbours(kernel):
    p = with_lapses(sample(("sz", "st"), 300, 7))  # more than two blocks
    together = kernel(p)
    for i in (0, 127, 128, 299):
        for name, alone in kernel({k: x[i] for k, x in p.items()}).items():
            np.testing.assert_allclose(together[name][i], alone[0], rtol=1e-10, atol=1e-12)


@SIDES
@pytest.mark.parametrize("ranges", [(), ("st",), ("sz",), ("sz", "st")], ids="+".join)
def test_everything_is_finite_at_the_extremes(kernel, side, ranges):
    for sn in (False, True):
        found = kernel(sample(ranges, 1500, 8, extreme=True, sn=sn), side)
        assert all(np.isfinite(values).all() for values in found.values())
