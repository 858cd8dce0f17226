"""Results treat a defined parameter as they treat v."""

import functools

import h5py
import numpy as np
import pytest
from designs import WIENER, crossed, model_of, quick_fit, quiet
from helpers import study_module

import nigdm_pymc as nigdm
from nigdm_pymc.specification.faults import fault_beyond

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
own_models = study_module("own_models")
POWER = {"v": "k * sign(c) * abs(c)**g", "priors": {"k": "Normal(0, 5)", "g": "LogNormal(0, 0.5)"}}


@functools.cache
def fit_of(name):
    with quiet():
        model = own_models.model_of(name, 1, subjects=8, each=210).update(st=0)
        return quick_fit(model, draws=500)


@functools.cache
def one_subject():
    design = crossed(60, c=[-0.4, -0.1, 0, 0.1, 0.4], cond=["x", "y"])
    v = np.where(design["cond"] == "x", 3, 5) * np.sign(design["c"]) * design["c"].abs() ** 0.6
    drawn = nigdm.simulate(len(design), v=v.to_numpy(), a=1.5, t=0.3, random_seed=2)
    trials = design.join(drawn[["rt", "response"]])
    return model_of(trials, **WIENER, **POWER, define={"k": "cond", "g": "1"})


@pytest.mark.parametrize("name", own_models.THEORIES)
def test_a_theory_gives_back_its_values(name):
    truth, summary = own_models.THEORIES[name].truth, fit_of(name).summary()
    errors = [(summary.loc[x, "mean"] - value) / summary.loc[x, "sd"] for x, value in truth.items()]
    assert np.abs(errors).max() < 3
    assert "hardly narrower" not in str(fit_of(name).diagnose())


def test_tables_of_an_expression_are_those_of_its_draws():
    fit = quick_fit(one_subject())
    draws = fit.draws()
    by_hand = draws["k_cond[y]"] * 0.25 ** draws["g"]
    found = fit.contrast("v", ("cond", "y", "x"), at={"c": 0.25})
    assert found["mean"].item() == pytest.approx(by_hand.mean())
    table = fit.parameters("cond", at={"c": -0.25}).set_index(["parameter", "cond"])["mean"]
    assert table["k", "x"] == pytest.approx(draws["k_Intercept"].mean())
    assert table["v", "x"] == pytest.approx(-(draws["k_Intercept"] * 0.25 ** draws["g"]).mean())
    with quiet():
        assert fit.hypothesis("g < 1")["probability"].item() == (draws["g"] < 1).mean()


def test_the_pointwise_likelihood_and_predictions_follow_the_expression():
    fit = fit_of("power_law")
    first, trials = fit.draws(effects=True).iloc[0], fit.model.trials

    def own(name):
        return first[f"{name}_Intercept"] + first[[f"{name}_id[{k}]" for k in trials["id"]]].values

    v = own("k") * np.sign(trials["c"]) * trials["c"].abs() ** first["g"]
    given = {"a": np.exp(own("a")), "t": np.exp(own("t")), "sv": first["sv"], "lapse_max": 4}
    expected = nigdm.logpdf(trials["rt"], trials["response"], v=v, lapse=first["lapse"], **given)
    found = np.full(len(trials), np.nan)
    for rows, logs in fit.log_likelihoods():
        found[rows] = logs[0, 0]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert not nigdm.check_predictions(fit, by="c", random_seed=1)["misfit"].any()


def test_a_linear_expression_has_the_optimum_of_the_linear_formula():
    model = model_of(one_subject().trials, **WIENER, v="0 + c")
    same = model_of(
        model.trials, **WIENER, v="k * c", define={"k": "1"}, priors={"k": "Normal(0, 5)"}
    )
    one, other = (x.optimize(prior=False).estimates for x in (model, same))
    np.testing.assert_allclose(one[["estimate", "se"]], other[["estimate", "se"]], rtol=2e-3)


def test_compare_prefers_the_power_law_to_a_line():
    line = one_subject().update(g=1)
    assert line.fixed["g"] == 1
    with quiet():
        table = nigdm.compare({"line": quick_fit(line), "power": quick_fit(one_subject())})
    assert table.index[0] == "power"


def test_recover_takes_true_values_for_defined_parameters():
    values = {"k_Intercept": 3, "k_cond[y]": 2, "g": 0.6, "a": 1.5, "t": 0.3}
    with quiet():
        study = nigdm.recover(
            one_subject(), replicates=2, values=values, draws=200, random_seed=1, progressbar=False
        )
    rows = study.estimates
    assert set(rows["parameter"]) == set(values)
    assert ((rows["mean"] - rows["truth"]).abs() < 3.5 * rows["sd"]).all()


def test_a_saved_fit_keeps_its_expressions_and_runs_none(tmp_path):
    fit, path = fit_of("prospect"), tmp_path / "fit.nc"
    fit.save(path)
    again = nigdm.load(path)
    assert str(again.model) == str(fit.model)
    assert again.parameters().equals(fit.parameters())
    with h5py.File(path, "r+") as file:
        name = next(x for x in file.attrs if "where(sure" in str(file.attrs[x]))
        text = file.attrs[name]
        text = text.decode() if isinstance(text, bytes) else text
        file.attrs[name] = text.replace("where(sure", f"open('{tmp_path / 'x'}', 'w') + where(sure")
    with pytest.raises(nigdm.InputError, match="open"):
        nigdm.load(path)
    assert not (tmp_path / "x").exists()


def test_two_equally_good_solutions_are_named_in_the_verdict():
    given = {"v": "k**2 * c", "define": {"k": "1"}, "priors": {"k": "Normal(0, 5)"}}
    fit = quick_fit(model_of(one_subject().trials, **WIENER, **given), retry=False)
    assert "fit about equally well: k = " in " ".join(fit.diagnose().notes)


def test_the_report_states_the_expression(tmp_path):
    with quiet():
        nigdm.write_report(fit_of("power_law"), tmp_path / "report.html")
    assert "was k * sign(c) * abs(c)**g" in " ".join((tmp_path / "report.html").read_text().split())


def test_divergences_at_the_edge_of_a_range_name_the_expression():
    """The true sv is 0. A prior that ends there puts no such edge in the sampler's way."""
    given = WIENER | {"v": "c", "sv": "k + g * c", "define": {"k": "1", "g": "1"}}
    model = model_of(one_subject().trials, **given, priors=dict.fromkeys("kg", "Normal(0, 1)"))
    assert "Just beyond them, sv = 'k + g * c' is -" in str(quick_fit(model).diagnose())
    safe = model.update(sv="k + g * abs(c)", priors=dict.fromkeys("kg", "HalfNormal(1)"))
    assert fault_beyond(safe.spec, quick_fit(safe).vectors()) == ""


def test_a_contrast_says_where_it_holds_a_column():
    fit = quick_fit(one_subject())
    with pytest.warns(nigdm.Notice, match=r"v is given at the mean of c \(0\)"):
        found = fit.contrast("v", "cond")
    assert found[["mean", "p_positive", "p_negative"]].to_numpy().tolist() == [[0, 0, 0]]


def test_the_default_check_finds_a_theory_that_is_right_only_on_average(tmp_path):
    wrong = quick_fit(one_subject().update(v="k * c**2"))
    assert nigdm.check_predictions(wrong).query("misfit")["c"].nunique() >= 2
    assert not nigdm.check_predictions(wrong, by="cond")["misfit"].any()
    table = nigdm.check_predictions(fit_of("prospect"), draws=40)
    assert all(table[name].nunique() > 2 for name in ("gain", "loss"))
    with quiet():
        nigdm.write_report(fit_of("prospect"), tmp_path / "report.html")
    assert "Choices and times against gain." in (tmp_path / "report.html").read_text()
