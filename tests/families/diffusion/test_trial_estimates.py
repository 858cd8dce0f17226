"""Each trial's drift and noise, against the simulator's true values and a direct integral."""

import numpy as np
import pandas as pd
import pytest
from designs import crossed, model_of, quick_fit, quiet
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.inference.tree import build_tree
from nigdm_pymc.results import trial_estimates

pytestmark = pytest.mark.filterwarnings("error")

BASE = {"v": 1.0, "a": 1.5, "t": 0.35, "z": 0.45, "sv": 1.2, "sn": 0.5, "lapse": 0}
LAPSE_MAX = 2.5
COLUMNS = [
    *(name + end for name in ("drift", "noise") for end in ("", "_sd", "_lower", "_upper")),
    "p_lapse",
]


def known_fit(trials, parameters, **task):
    """A fit whose posterior is the truth, so that only the trials' own uncertainty is left."""
    model = model_of(
        trials, **{"st": 0, "omission": 0} | parameters | {"v": "1"}, lapse_max=LAPSE_MAX, **task
    )
    return nigdm.Fit(model, build_tree(model.spec, np.full((1, 2, 1), parameters["v"]), {}, {}))


def simulated(n, parameters, sided):
    """Trials with their true effects. Guesses are made here, so that they are known."""
    rng = np.random.default_rng(7)
    side = rng.choice([1, -1], n) if sided else np.ones(n)
    process = parameters | {"v": parameters["v"] * side, "lapse": 0}
    omission = process.pop("omission", 0)
    trials, guess = nigdm.simulate(n, **process, random_seed=rng), rng.random(n)
    guess = guess < parameters["lapse"]
    columns = {
        "rt": np.where(guess, rng.uniform(0, LAPSE_MAX, n), trials["rt"]),
        "response": np.where(guess, rng.choice([1, -1], n), trials["response"]),
        "true_drift": trials["drift"] * side,
        "true_noise": trials["noise"],
        "guess": guess,
        "side": np.where(side > 0, "right", "left"),
        "limit": rng.choice([0.6, 1.0], n),
    }
    table, omitted = pd.DataFrame(columns), rng.random(n) < omission
    table.loc[omitted, ["rt", "response", "guess"]] = np.nan, 0, True
    return table


CASES = {
    "plain": ({}, {}),
    "lapses": ({"lapse": 0.2}, {}),
    "st": ({"st": 0.5}, {}),
    "sz": ({"sz": 0.8}, {}),
    "collapse": ({"collapse": 0.8, "sz": 0.3, "st": 0.2}, {"deadline": "limit"}),
    "deadline": ({"lapse": 0.1}, {"deadline": "limit"}),
    "go/no-go": ({"v": 0.3}, {"no_go": "lower"}),
    "stimulus": ({"z": 0.3}, {"stimulus": ("side", "right")}),
    "cut-offs": ({}, {"rt_range": (0.45, 1.2)}),
    "omissions": ({"omission": 0.15, "lapse": 0.1}, {"deadline": "limit"}),
    "go/no-go with omissions": ({"v": 0.3, "omission": 0.15}, {"no_go": "lower"}),
    "everything": (
        {"st": 0.3, "sz": 0.4, "lapse": 0.1},
        {"no_go": "upper", "deadline": 0.9, "stimulus": ("side", "right")},
    ),
}


@pytest.mark.parametrize(("changes", "task"), CASES.values(), ids=CASES)
def test_the_estimates_are_calibrated_in_every_kind_of_trial(changes, task):
    parameters = BASE | changes
    trials = simulated(2400, parameters, "stimulus" in task)
    table = known_fit(trials, parameters, **task).trial_estimates(draws=40)
    assert np.isfinite(table[COLUMNS]).all(axis=None)
    third = table.groupby("response")["rt"].rank(pct=True).fillna(1).mul(3).apply(np.ceil)
    for _, cell in table.groupby(["response", third]):
        n = len(cell)
        for name in ("drift", "noise"):
            truth = cell[f"true_{name}"]
            errors = truth - cell[name]
            assert abs(errors.mean()) < 4 * errors.sem()
            covered = truth.between(cell[f"{name}_lower"], cell[f"{name}_upper"]).mean()
            # Quantiles of 200 draws enclose about 94%.
            assert covered == pytest.approx(0.94, abs=4 * np.sqrt(0.94 * 0.06 / n))
        chance = cell["p_lapse"]
        assert abs((cell["guess"] - chance).sum()) <= 4 * np.sqrt((chance * (1 - chance)).sum())
    for name in ("drift", "noise"):
        line = stats.linregress(table[name], table[f"true_{name}"])
        assert abs(line.slope - 1) < 4 * line.stderr < 0.6


def by_integration(rt, response, p):
    """Bayes' rule on a grid of drift, noise, start and non-decision time."""
    nodes, weights = np.polynomial.legendre.leggauss(12)
    alpha, log_precision = p["sn"] ** -2, np.linspace(-7, 3.5, 90)[:, None]
    noise, standard = np.exp(-log_precision / 2), np.linspace(-7, 7, 71)
    drift = p["v"] + p["sv"] * noise * standard
    prior = stats.gamma.pdf(noise**-2, alpha, scale=1 / alpha) / noise**2 * stats.norm.pdf(standard)
    likelihood = 0
    for x, x_weight in zip(nodes, weights, strict=True) if p["sz"] else [(0, 2)]:
        for y, y_weight in zip(nodes, weights, strict=True) if p["st"] else [(0, 2)]:
            wiener = {"v": drift / noise, "a": p["a"] / noise, "z": p["z"] + x * p["sz"] / 2}
            density = np.exp(nigdm.logpdf(rt, response, **wiener, t=p["t"] + y * p["st"] / 2))
            likelihood += density * x_weight * y_weight / 4
    guess = p["lapse"] * 0.5 / LAPSE_MAX
    posterior = prior * ((1 - p["lapse"]) * likelihood + guess)
    found = {"p_lapse": guess * prior.sum() / posterior.sum()}
    for name, values in (("drift", drift), ("noise", noise)):
        found[name] = (posterior * values).sum() / posterior.sum()
        found[f"{name}_sd"] = np.sqrt(
            (posterior * (values - found[name]) ** 2).sum() / posterior.sum()
        )
    return found


@pytest.mark.parametrize(
    ("changes", "tolerance"),
    [({}, 1e-3), ({"lapse": 0.1, "v": -2.0}, 1e-3), ({"st": 0.2, "sz": 0.6}, 0.03)],
)
def test_single_trials_match_a_direct_integral(changes, tolerance):
    p = BASE | {"sn": 0.4, "st": 0, "sz": 0} | changes
    trials = pd.DataFrame({"rt": [0.46, 0.8, 2.4], "response": [1, -1, 1]})
    for row in known_fit(trials, p).trial_estimates(draws=600).to_dict("records"):
        exact = by_integration(row["rt"], row["response"], p)
        for name in ("drift", "noise", "p_lapse"):
            assert row[name] == pytest.approx(exact[name], abs=tolerance)
        for name in ("drift_sd", "noise_sd"):
            assert row[name] == pytest.approx(exact[name], rel=0.08)


@settings(max_examples=20)
@given(
    v=st.floats(-8, 8),
    a=st.floats(0.3, 10),
    z=st.floats(0.05, 0.95),
    sv=st.floats(0, 4),
    sn=st.floats(0, 0.98),
    width=st.sampled_from([0, 0.1]),
)
def test_estimates_are_finite_and_mirror_with_the_boundaries(v, a, z, sv, sn, width):
    p = {"v": v, "a": a, "z": z, "t": 0.3, "sv": sv, "sn": sn, "st": width, "lapse": 0.02}
    trials = pd.DataFrame({"rt": [0.1, 0.3001, 0.5, 2.0, 19.0], "response": [1, -1, 1, -1, 1]})
    mirrored = trials.assign(response=-trials["response"]), p | {"v": -v, "z": 1 - z}
    one, other = (known_fit(*x).trial_estimates(draws=20) for x in ((trials, p), mirrored))
    assert np.isfinite(one[COLUMNS]).all(axis=None)
    assert (one["noise_lower"] > 0).all()
    assert one.loc[0, ["p_lapse", "drift"]].tolist() == pytest.approx([1, v])
    assert one["drift"].to_numpy() == pytest.approx(-other["drift"], abs=1e-6)
    assert one["noise"].to_numpy() == pytest.approx(other["noise"], rel=1e-6)


def test_what_does_not_vary_is_known_exactly():
    p = BASE | {"sv": 0, "sn": 0}
    table = known_fit(simulated(50, p, False), p).trial_estimates()
    assert (table[COLUMNS] == [1, 0, 1, 1, 1, 0, 1, 1, 0]).all(axis=None)


def test_rows_stay_with_their_trials_and_no_column_is_lost(monkeypatch):
    trials = nigdm.simulate(60, **BASE, random_seed=1)
    trials.loc[3, "rt"] = np.nan  # the model leaves this row out
    fit = known_fit(trials, BASE)
    with pytest.warns(nigdm.Notice, match="drift_original, noise_original"):
        whole = fit.trial_estimates()
    monkeypatch.setattr(trial_estimates, "_CHUNK_VALUES", 2000)
    with quiet():
        chunked, again = (fit.trial_estimates(draws=20, random_seed=3) for _ in range(2))
    assert list(whole.columns[-len(COLUMNS) :]) == COLUMNS
    assert whole["drift_original"].equals(trials["drift"].drop(3))
    pd.testing.assert_frame_equal(chunked[["drift", "noise"]], whole[["drift", "noise"]])
    pd.testing.assert_frame_equal(chunked, again)
    with pytest.raises(nigdm.InputError, match="draws must be a whole number from 20"):
        fit.trial_estimates(draws=5)


@pytest.fixture(scope="module")
def by_subject():
    design = crossed(200, subject=[1, 2, 3], cond=["easy", "hard"])
    v = design["subject"] - 1.5 * (design["cond"] == "hard")
    drawn = nigdm.simulate(len(design), **BASE | {"v": v}, random_seed=2)
    trials = design.join(drawn.rename(columns={"drift": "true_drift", "noise": "true_noise"}))
    fixed = {name: BASE[name] for name in ("z", "t", "lapse")}
    return quick_fit(model_of(trials, subject="subject", v="cond", a="1", st=0, **fixed))


def test_a_real_fit_beats_the_mean_of_each_subject_and_condition(by_subject):
    table = by_subject.trial_estimates(draws=50)
    for name in ("drift", "noise"):
        truth = table[f"true_{name}"]
        usual = truth.groupby([table["subject"], table["cond"]]).transform("mean")
        assert ((table[name] - truth) ** 2).mean() < 0.95 * ((usual - truth) ** 2).mean()
        assert 0.9 < truth.between(table[f"{name}_lower"], table[f"{name}_upper"]).mean() < 0.98


def test_the_nig_form_converts_back(by_subject):
    ours, nig = (by_subject.parameter_draws(["subject", "cond"], form=x) for x in ("ddm", "nig"))
    assert list(nig)[:5] == ["mu", "kappa", "alpha", "beta", "a"]
    back = nigdm.from_nig(*(nig[name].to_numpy() for name in list(nig)[:5]))
    for name, draws in back.items():
        np.testing.assert_allclose(draws, ours[name])


def test_the_nig_of_a_wiener_model_is_infinitely_narrow():
    p = BASE | {"sv": 0, "sn": 0}
    table = known_fit(simulated(20, p, False), p).parameters(form="nig").set_index("parameter")
    assert table["median"].iloc[:4].tolist() == [1, np.inf, np.inf, np.inf]
    assert (table["sd"] == 0).all()
