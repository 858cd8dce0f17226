import warnings

import arviz as az
import numpy as np
import pytest
from results.fitting import WIENER, experiment, fitted, of_task, quietly, slow_errors

import nigdm_pymc as nigdm
from nigdm_pymc.inference.shards import chunks
from nigdm_pymc.results.comparison import compare, leave_one_out


def moved(fit, trials, **options):
    """The same draws, as a fit of other trials."""
    model = quietly(nigdm.Model, trials, **{"v": "condition", **WIENER, **options})
    return nigdm.Fit(model, fit.idata.copy())


@pytest.fixture(scope="module")
def small():
    return fitted(experiment(200), 500)


def test_the_generating_model_leads():
    table = quietly(compare, {"wiener": slow_errors(0), "sv": slow_errors("1")})
    assert table.index.tolist() == ["sv", "wiener"]
    assert table.loc["wiener", "elpd_diff"] < -2 * table.loc["wiener", "dse"]


def test_chunks_give_what_arviz_gives_at_once(monkeypatch):
    trials = experiment(150, sv=1)
    fits = {"two": fitted(trials, lapse="1"), "one": fitted(trials, v="1")}
    monkeypatch.setattr("nigdm_pymc.results.fit._CHUNK_VALUES", 1)
    assert len(list(fits["one"].log_likelihoods())) > 1
    ours, terms = quietly(compare, fits), leave_one_out(fits["one"])
    for fit in fits.values():
        fit.add_log_likelihood()
    theirs = az.compare({name: fit.idata for name, fit in fits.items()}, round_to="none")
    columns = ["elpd", "se", "p", "elpd_diff", "dse"]
    assert ours.index.tolist() == theirs.index.tolist()
    np.testing.assert_allclose(ours[columns], theirs[columns].astype(float), rtol=1e-8)
    np.testing.assert_allclose(terms["k"], az.loo(fits["one"].idata, pointwise=True).pareto_k)


def test_a_trial_that_only_a_guess_explains_has_the_density_of_a_guess():
    trials = experiment(200)
    trials.loc[7, "rt"] = 0.02
    terms = leave_one_out(fitted(trials, lapse=0.04, lapse_max=5))
    assert terms.loc[7, "elpd"] == pytest.approx(np.log(0.04 / 2 / 5))
    assert terms.loc[7, "k"] < 0


def test_an_influential_trial_is_named():
    trials = experiment(200)
    trials.loc[7, "rt"] = 0.1
    with pytest.warns(nigdm.Notice, match="Pareto k is high .* of 'wiener'.* rows? 7"):
        table = compare({"wiener": fitted(trials, 1000)})
    assert table.loc["wiener", "high_k"] >= 1


def test_only_a_fit_that_did_not_converge_is_warned_of(small):
    short = nigdm.Fit(small.model, small.idata.isel(draw=slice(60)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        table = compare({"long": small, "short": short})
    texts = [str(w.message) for w in caught if w.category is nigdm.ConvergenceWarning]
    assert [text.split(" did not converge")[0] for text in texts] == ["'short'"]
    assert table["converged"].to_dict() == {"long": True, "short": False}


def test_the_order_of_rows_and_an_idle_deadline_do_not_matter(small):
    trials = small.model.trials
    trials = trials.assign(rt=np.ceil(10 * trials["rt"]) / 10)  # many are tied
    fits = {
        "same": moved(small, trials),
        "shuffled": moved(small, trials.sample(frac=1, random_state=1)),
        "deadline": moved(small, trials, deadline=50.0),
    }
    np.testing.assert_allclose(quietly(compare, fits)[["elpd_diff", "dse"]], 0, atol=1e-8)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x[1:], {}, "200 and 199 trials"),
        (lambda x: x.assign(rt=x["rt"].mask(x.index == 5, 0.9)), {}, "rt of row 5"),
        (lambda x: x.assign(response=-x["response"]), {}, "response of row 0"),
        (lambda x: x, {"deadline": 1.0}, "rt of row"),
        (lambda x: x, {"no_go": "lower"}, "no_go differs"),
        (lambda x: x, {"rt_range": (0.1, 50)}, "rt_range differs"),
    ],
)
def test_fits_of_different_data_are_refused(small, change, options, message):
    with pytest.raises(nigdm.InputError, match=f"different data.*{message}"):
        compare({"one": small, "other": moved(small, change(small.model.trials), **options)})


def test_omissions_at_another_deadline_are_different_data():
    fit = of_task("deadline")
    with pytest.raises(nigdm.InputError, match="the deadline of row"):
        compare({"one": fit, "other": moved(fit, fit.model.trials, deadline=1.5)})


def test_what_cannot_be_compared_is_refused(small):
    sampled = moved(small, small.model.trials, sv="1", sn="1", trial_effects="sampled")
    few = nigdm.Fit(small.model, small.idata.isel(draw=slice(10)))
    for fits, message in [
        ([small, small], "dict of fits"),
        ({}, "dict of fits"),
        ({"model": small.model}, "not a fit"),
        ({"sampled": sampled}, "trial_effects='marginal'"),
        ({"few": few}, "at least 100"),
    ]:
        with pytest.raises(nigdm.InputError, match=message):
            compare(fits)


def test_chunks_hold_every_trial_once_and_keep_a_cell_together(small):
    trials = small.model.trials.sample(frac=1, random_state=1)
    parts = chunks(moved(small, trials).spec, 30)
    order = np.concatenate(parts)
    assert sorted(order) == list(range(len(trials)))
    assert max(map(len, parts)) == 30
    conditions = trials["condition"].to_numpy()[order]
    assert (conditions[1:] != conditions[:-1]).sum() == len(set(conditions)) - 1
