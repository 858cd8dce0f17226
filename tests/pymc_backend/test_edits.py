"""An edit to `pymc_model` is obeyed, or refused with a message."""

import copy

import pymc as pm
import pytest
from designs import QUICK, WIENER, experiment, model_of, quick_fit, quiet

import nigdm_pymc as nigdm

pytestmark = pytest.mark.usefixtures("without_c")


def edited_model():
    """The data put v near 0.7, and the Potential holds it at 2."""
    model = model_of(experiment()[::3], **WIENER)
    with model.pymc_model as graph:
        pm.Potential("pull", -0.5 * ((graph["v"] - 2) / 0.01) ** 2)
        pm.Normal("extra", graph["v"], 0.1)
    return model


@pytest.fixture(scope="module")
def fit():
    with quiet(), pytest.warns(nigdm.Notice, match="pymc_model was edited"):
        return edited_model().fit(**QUICK)


def test_the_default_sampler_obeys_a_potential_and_keeps_added_variables(fit):
    assert fit.summary().loc["v", "mean"] == pytest.approx(2, abs=0.02)
    assert float(fit.idata["posterior"]["extra"].mean()) == pytest.approx(2, abs=0.05)


def test_a_saved_fit_remembers_that_it_was_edited(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    with quiet():
        loaded = nigdm.load(tmp_path / "fit.nc")
    assert "pymc_model was edited" in str(loaded)
    assert loaded.idata["posterior"].equals(fit.idata["posterior"])


def test_looking_at_the_model_is_no_edit():
    model = model_of(**WIENER)
    model.pymc_model.logp()
    model.pymc_model.str_repr()
    assert not quick_fit(model).run["edited"]


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.optimize(),
        lambda model: model.simulate(random_seed=1),
        lambda model: nigdm.recover(model, replicates=2),
    ],
)
def test_what_cannot_obey_an_edit_refuses_it(ask):
    with pytest.raises(nigdm.InputError, match=r"was edited.*del model\.pymc_model"):
        ask(edited_model())


def test_the_advised_remedy_undoes_the_edit():
    model = edited_model()
    del model.pymc_model
    assert model.optimize(random_seed=1).converged
    assert "pull" not in model.pymc_model.named_vars


def test_a_replacement_without_our_variables_is_refused():
    model = model_of(**WIENER)
    model.pymc_model = pm.do(model.pymc_model, {"a": 1.0})
    with pytest.raises(nigdm.InputError, match="a is no longer a random variable"):
        quick_fit(model)


def test_a_copy_says_that_it_lacks_the_edit():
    with pytest.warns(nigdm.Notice, match="without your edit"):
        assert not copy.deepcopy(edited_model()).is_edited


def test_a_study_of_the_pymc_model_names_the_right_argument():
    with pytest.raises(nigdm.InputError, match="PyMC"):
        nigdm.recover(model_of().pymc_model, replicates=2)


def test_nothing_that_needs_the_priors_ignores_the_edit(fit):
    for call in (fit.marginal_likelihood, fit.add_prior, fit.extend, fit.model.update):
        with pytest.raises(nigdm.InputError, match="pymc_model was edited"):
            call()
    with pytest.raises(nigdm.InputError, match="pymc_model was edited"):
        nigdm.compare({"edited": fit}, method="evidence")
    with quiet(), pytest.warns(nigdm.Notice, match="Bayes factors are left out"):
        row = fit.hypothesis("v > 1.5").iloc[0]
    assert (row["probability"], str(row["bayes_factor"])) == (pytest.approx(1), "nan")
