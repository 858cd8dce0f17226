"""logpdf and cdf."""

import numpy as np
import pytest
from families.diffusion.oracle import log_integral
from hypothesis import given
from hypothesis import strategies as some

from nigdm_pymc import InputError, cdf, logpdf

BASE = {"v": 1.0, "a": 1.5, "t": 0.3, "z": 0.4}
FULL = BASE | {"sv": 0.8, "sn": 0.5, "sz": 0.3, "st": 0.2}
LAPSES = {"lapse": 0.05, "lapse_max": 20}

parameters = some.fixed_dictionaries(
    {
        "v": some.floats(-6, 6),
        "a": some.floats(0.4, 5),
        "t": some.floats(0.2, 0.6),
        "z": some.floats(0.2, 0.8),
        "sv": some.floats(0, 3),
        "sn": some.floats(0, 0.95),
        "sz": some.floats(0, 0.39),
        "st": some.floats(0, 0.4),
    }
)
times = some.floats(0.65, 6)


def mass(p, response, until=1e6):
    """∫ exp(logpdf), in pieces that end where the density has a jump or a kink."""
    half = p.get("st", 0) / 2
    edges = np.unique([0, p["t"] - half, p["t"] + half, p.get("lapse_max", 0), until])
    edges = edges[edges <= until]
    starts, lengths = edges[:-1], np.diff(edges)

    def log_f(y, i):  # y is the log of the time since a piece began
        return logpdf(starts[i] + np.exp(y), response, **p) + y

    ends = np.log(lengths * (1 - 1e-12))
    return np.exp(log_integral(log_f, 0 * ends - 25, ends, 8, 1e-8)).sum()


@pytest.mark.parametrize("lapses", [{}, LAPSES], ids=["no lapses", "lapses"])
@pytest.mark.parametrize(
    "changes",
    [{}, {"sv": 1.5}, {"sn": 0.3, "v": -2}, {"sv": 1, "sn": 0.9, "a": 0.6}, {"t": 0, "a": 4}],
    ids=str,
)
def test_both_responses_integrate_to_one(changes, lapses):
    p = BASE | changes | lapses
    assert mass(p, 1) + mass(p, -1) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("changes", [{}, {"sz": 0}, {"st": 0}, {"st": 0.6}, LAPSES], ids=str)
def test_so_do_they_with_ranges(changes):
    assert mass(FULL | changes, 1) + mass(FULL | changes, -1) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("p", [BASE, FULL, FULL | LAPSES], ids=len)
@pytest.mark.parametrize("deadline", [0.1, 0.35, 0.9, 25])
def test_answers_and_omissions_add_to_one(p, deadline):
    p = p | {"deadline": deadline}
    answered = [mass(p, response, deadline) for response in (1, -1)]
    assert sum(answered) + np.exp(logpdf(deadline, 0, **p)) == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(cdf(deadline + 1, [1, -1], **p), answered, rtol=1e-5, atol=1e-10)
    assert logpdf(deadline + 0.01, 1, **p) == -np.inf


def test_the_choice_probability_of_a_wiener_process():
    v = np.array([-3, -0.5, 0.2, 2])
    upper = np.expm1(-2 * v * 1.5 * 0.4) / np.expm1(-2 * v * 1.5)
    np.testing.assert_allclose(cdf(np.inf, 1, **BASE | {"v": v}), upper, rtol=1e-5)


@given(parameters)
def test_some_response_comes_in_the_end(p):
    assert cdf(np.inf, [1, -1], **p).sum() == pytest.approx(1, abs=1e-5)


@given(parameters, times)
def test_by_a_time_and_after_it_add_to_one(p, rt):
    total = cdf(rt, [1, -1], **p).sum() + np.exp(logpdf(rt, 0, **p, deadline=rt))
    assert total == pytest.approx(1, abs=1e-5)


@given(parameters, times)
def test_mirroring_swaps_the_responses(p, rt):
    mirrored = p | {"v": -p["v"], "z": 1 - p["z"]}
    assert logpdf(rt, 1, **p) == pytest.approx(logpdf(rt, -1, **mirrored), abs=1e-5)


@given(parameters, times, some.floats(0.1, 10))
def test_a_change_of_the_unit_of_time(p, rt, c):
    powers = {"v": -0.5, "sv": -0.5, "a": 0.5, "t": 1, "st": 1}
    scaled = p | {name: p[name] * c**power for name, power in powers.items()}
    assert logpdf(c * rt, 1, **scaled) + np.log(c) == pytest.approx(logpdf(rt, 1, **p), abs=1e-5)


def test_the_conventions():
    """a is the full distance, z a fraction, and st and sz are full widths about their centres."""
    assert logpdf(0.199, 1, **BASE, st=0.2) == -np.inf
    assert np.isfinite(logpdf(0.201, 1, **BASE, st=0.2))
    share = (np.arange(2000) + 0.5) / 2000 - 0.5
    for centre, width in [("t", "st"), ("z", "sz")]:
        each = np.exp(logpdf(0.6, -1, **BASE | {centre: BASE[centre] + 0.2 * share}))
        assert np.exp(logpdf(0.6, -1, **BASE, **{width: 0.2})) == pytest.approx(each.mean(), 1e-5)
    np.testing.assert_allclose(np.exp(logpdf(0.8, [1, -1], **BASE)), [0.8102162, 0.19824447], 1e-7)


def test_everything_broadcasts():
    rt, v, deadline = np.array([0.5, 0.9])[:, None, None], [-1, 0, 1], [[0.9], [0.7]]
    response = np.array([1, 0])[:, None, None]
    found = logpdf(rt, response, **FULL | {"v": v}, deadline=deadline)
    assert found.shape == (2, 2, 3)
    for i, j, k in np.ndindex(found.shape):
        alone = logpdf(rt.flat[i], response.flat[i], **FULL | {"v": v[k]}, deadline=deadline[j][0])
        assert isinstance(alone, float)
        assert found[i, j, k] == pytest.approx(alone, abs=1e-12)
    assert logpdf([], [], **BASE).shape == cdf([], 1, **BASE).shape == (0,)


@pytest.mark.parametrize(
    ("rt", "response", "changes", "message"),
    [
        (0.8, [1, 0], {}, "position 1.*recode it as -1"),
        (0.8, 0, {"deadline": 2}, "recode it as -1"),
        (1, 0.8, {}, "The order is rt, then response"),
        (np.nan, 1, {}, "no time"),
        ("fast", 1, {}, "rt must be a number"),
        (0.8, 1, {"a": [1, -2]}, "a must be .* above 0, but a is -2 at position 1"),
        (0.8, 1, {"sn": 1}, "sn must be at least 0 and below 1"),
        (0.8, 1, {"st": 0.7}, "st must be at most 2·t"),
        (0.8, 1, {"sz": 0.9}, "sz must be at most"),
        (0.8, 1, {"lapse": 0.1}, "give lapse_max"),
        (0.8, 1, {"sw": 0.1}, "no parameter 'sw'"),
        (0.8, 1, {"t": None}, "Give a value for t"),
        ([0.8, 0.9], 1, {"v": [1, 2, 3]}, "do not broadcast"),
    ],
)
def test_bad_input_is_named(rt, response, changes, message):
    with pytest.raises(InputError, match=message):
        logpdf(rt, response, **BASE | changes)


def test_cdf_refuses_an_omission():
    with pytest.raises(InputError, match="Recode a lower response as -1"):
        cdf(1, 0, **BASE, deadline=1)
