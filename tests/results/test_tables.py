import numpy as np
import pandas as pd
import pytest
from designs import WIENER, experiment, model_of, quick_fit, quiet
from results.studied import drift_fit, study
from scipy.special import expit

import nigdm_pymc as nigdm
from nigdm_pymc.results.population import normal_rule


def means_of(table, parameter, **levels):
    rows = table[table["parameter"] == parameter]
    for column, level in levels.items():
        rows = rows[rows[column] == level]
    return rows["mean"].tolist()


def test_draws_are_the_posterior_under_the_names_of_the_summary():
    fit = nigdm.Fit(study().model, study().idata.isel(draw=slice(1, None, 2)))
    table = fit.draws()
    assert list(table) == ["chain", "draw", *fit.summary().index]
    assert list(fit.draws(effects=True))[2:] == list(fit.summary(effects=True).index)
    expected = fit.idata["posterior"]["v_c"].sel(chain=1, draw=7, v_c_dim="z").item()
    assert table.query("chain == 1 and draw == 7")["v_c[z]"].item() == expected


def test_the_population_has_the_closed_forms_of_the_normal_and_the_lognormal():
    d, table = study().draws(), study().population(at={"x": 0})
    one, two, r = d["v_sd_id"], d["v_c_sd_id[y]"], d["v_corr_id[Intercept, c[y]]"]
    expected = [d["v_Intercept"] + d["v_c[y]"], np.sqrt(one**2 + two**2 + 2 * r * one * two)]
    cell = {"c": "y", "d": "p", "group": "one"}
    assert means_of(table, "v", **cell) == pytest.approx([x.mean() for x in expected])
    mean = np.exp(d["a_Intercept"] + d["a_sd_id"] ** 2 / 2)
    sd = mean * np.sqrt(np.expm1(d["a_sd_id"] ** 2))
    assert means_of(table, "a", **cell) == pytest.approx([mean.mean(), sd.mean()], rel=1e-4)
    last = table.query("parameter == 'a' and d == 'p'").iloc[-1]
    assert [last["lower"], last["upper"]] == pytest.approx(
        sd.quantile([0.025, 0.975]).tolist(), 1e-4
    )
    assert means_of(table, "sv", **cell) == pytest.approx([d["sv"].mean()])


def test_the_population_is_that_of_simulated_people_averaged_over_conditions():
    fit = nigdm.Fit(study().model, study().idata.isel(draw=slice(5)))
    rng, found = np.random.default_rng(0), {"a": [], "z": [], "v": []}
    for _, d in fit.draws().iterrows():
        u, w = rng.normal(size=(2, 200_000))
        r = d["a_corr_id[Intercept, d[q]]"]
        slope = d["a_d[q]"] + d["a_d_sd_id[q]"] * (r * u + np.sqrt(1 - r**2) * w)
        found["a"].append(np.exp(d["a_Intercept"] + d["a_sd_id"] * u) * (1 + np.exp(slope)) / 2)
        found["z"].append(expit(d["z_Intercept"] + d["z_sd_id"] * u))
        found["v"].append(
            d["v_Intercept"] + d["v_d[q]"] / 2 + d["v_sd_id"] * u + d["v_group[two]"] * (w > 0)
        )
    table = fit.population([], at={"x": 0, "c": "x"})
    for name, people in found.items():
        expected = [np.mean(people), np.std(people, axis=1).mean()]
        assert means_of(table, name) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("size", [1, 3, 4, 12])
def test_the_rule_averages_a_lognormal(size):
    points, weights = normal_rule(size)
    values = np.exp(points @ np.full(size, 0.4 / np.sqrt(size)))
    expected = np.exp(0.08) * np.array([1, np.sqrt(np.expm1(0.16))])
    found = [mean := values @ weights, np.sqrt((values - mean) ** 2 @ weights)]
    assert found == pytest.approx(expected, rel=0.01)


def test_items_do_not_count_as_people_and_a_site_does():
    trials = experiment().assign(site=lambda x: x["subject"] % 2)
    fit = quick_fit(model_of(trials, v="(1|site) + (1|subject) + (1|item)", **WIENER), draws=50)
    d = fit.draws(effects=True)
    sd = np.hypot(d["v_sd_site"], d["v_sd_subject"])
    assert means_of(fit.population(), "v")[1] == pytest.approx(sd.mean())
    expected = (d["v_Intercept"] + d["v_site[0]"] + d["v_subject[10]"]).mean()
    assert fit.subjects().iloc[-1][["subject", "site", "v"]].tolist() == pytest.approx(
        [10, 0, expected]
    )


def test_a_width_is_given_in_its_own_units():
    fit = quick_fit(model_of(subject="subject", z="(1|subject)", sz="1", **WIENER), draws=20)
    u = np.random.default_rng(0).normal(size=(100_000, 1))
    d = {name: x.to_numpy() for name, x in fit.draws().items()}
    z = expit(d["z_Intercept"] + d["z_sd_subject"] * u)
    sz = d["sz_share"] * 2 * np.minimum(z, 1 - z)
    assert means_of(fit.population(), "sz") == pytest.approx(
        [sz.mean(), sz.std(axis=0).mean()], 0.03
    )
    assert fit.subjects()["sz"].tolist() == pytest.approx(means_of(fit.parameters("subject"), "sz"))


def test_each_subject_has_a_row_and_each_condition_that_occurs_a_column():
    table, long = study().subjects(), study().parameters(["id", "c", "d"])
    drifts = [f"v[c={c}, d={d}]" for c, d in ("xp", "xq", "yp", "yq", "zp")]
    assert list(table) == ["id", "group", *drifts, "a[d=p]", "a[d=q]", "t", "z", "sv"]
    assert table["group"].tolist() == ["one"] * 3 + ["two"] * 3
    assert table["v[c=y, d=q]"].tolist() == pytest.approx(means_of(long, "v", c="y", d="q"))
    assert table["a[d=q]"].tolist() == pytest.approx(means_of(long, "a", c="x", d="q"))
    averaged = study().subjects([])["v"].tolist()
    assert averaged == pytest.approx(means_of(study().parameters("id"), "v"))


def test_numbers_that_restart_in_each_group_are_different_people():
    trials = experiment().assign(id=lambda x: x["subject"].map({1: 1, 2: 2, 3: 1, 10: 3}))
    fit = quick_fit(model_of(trials, v="group + (1|group:id)", **WIENER), draws=20)
    table = fit.subjects()
    assert table["id"].tolist() == [1, 2, 1, 3]
    assert table["v"].tolist() == pytest.approx(means_of(fit.parameters(["group", "id"]), "v"))


def test_printed_tables_lack_what_is_fixed_or_never_occurs_and_parameters_keeps_both():
    fit, table = study(), study().population()
    assert {*table["parameter"]} == {"v", "a", "t", "z", "sv"}
    assert len(table[["c", "d"]].drop_duplicates()) == 5
    for shown in (str(fit), fit._repr_html_()):
        assert ("c: z, d: p" in shown, "c: z, d: q" in shown, "lapse" in shown) == (
            True,
            False,
            False,
        )
    assert len(fit.parameters().query("parameter == 'lapse' and c == 'z' and d == 'q'")) == 2


def test_an_interaction_is_the_difference_of_two_contrasts():
    a = study().parameter_draws("d", at={"x": [0, 1]})["a"]
    slopes = a.sel(x=1) - a.sel(x=0)
    expected = (slopes.sel(d="q") - slopes.sel(d="p")).to_numpy()
    row = study().contrast("a", ("x", 1, 0), across="d").iloc[0]
    assert (row["contrast"], row["across"]) == ("1 − 0", "q − p")
    assert [row["mean"], row["p_positive"]] == pytest.approx(
        [expected.mean(), (expected > 0).mean()]
    )
    swapped = study().contrast("a", ("d", "p", "q"), across=("x", 1, 0))
    assert swapped["mean"].item() == pytest.approx(-row["mean"])


def test_an_interaction_that_only_the_link_makes_gets_a_notice():
    fit = quick_fit(model_of(a="cond + side", **WIENER), draws=20)
    with pytest.warns(nigdm.Notice, match="log link alone"):
        assert len(fit.contrast("a", "cond", across="side")) == 3


def test_what_has_no_table_is_named():
    fit = study()
    with quiet():
        crossed = quick_fit(model_of(v="(1|item) + (1|side)", **WIENER), draws=10)
    for call, message in [
        (lambda: fit.contrast("v", "c", across="d"), r"0 by assumption.*c\*d"),
        (lambda: fit.contrast("v", "c", across="c"), "both name c"),
        (lambda: fit.contrast("v", "c", across="x"), "does not depend on x"),
        (lambda: fit.contrast("v", "c", across=["d", "group"]), "across must be a column"),
        (lambda: fit.population("id"), "Use subjects"),
        (lambda: fit.population([], at={"c": "z", "d": "q"}), "No trial has"),
        (lambda: fit.subjects(at={"group": "one"}), "their own group"),
        (drift_fit(0).population, "subject="),
        (drift_fit(0).subjects, "subject="),
        (crossed.subjects, "which of item, side"),
    ]:
        with pytest.raises(nigdm.InputError, match=message):
            call()


def test_a_loaded_fit_gives_the_same_answers(tmp_path):
    fit = nigdm.Fit(study().model, study().idata.copy())
    fit.add_prior(50, random_seed=1)
    fit.save(tmp_path / "fit.nc")
    with quiet():
        loaded = nigdm.load(tmp_path / "fit.nc")
        for ask in ("population", "subjects", "draws"):
            pd.testing.assert_frame_equal(getattr(loaded, ask)(), getattr(fit, ask)())
        pd.testing.assert_frame_equal(*(x.hypothesis("a_x = 0") for x in (loaded, fit)))
        assert loaded.marginal_likelihood(1) == fit.marginal_likelihood(1)
    assert loaded.idata["prior"].equals(fit.idata["prior"])


def test_a_subject_has_no_value_in_a_condition_that_their_group_never_had():
    trials = experiment().query("group == 'control' or cond != 'c'")
    table = quick_fit(
        model_of(trials, v="group + cond", subject="subject", **WIENER), draws=10
    ).subjects()
    assert table["v[cond=c]"].isna().tolist() == (table["group"] == "patient").tolist()
