"""Each refusal must come before the work, so the work is made to fail."""

import pytest
from designs import WIENER, crossed, experiment, model_of, quick_fit

import nigdm_pymc as nigdm
from nigdm_pymc.results import estimates
from nigdm_pymc.specification import simulation
from nigdm_pymc.studies import study


@pytest.fixture(scope="module")
def fit():
    trials = experiment()
    model = model_of(trials, v="cond + x + (1|subject)", subject="subject", **WIENER)
    return quick_fit(model, draws=20, tune=40)


@pytest.fixture(scope="module")
def many():
    return model_of(crossed(2, subject=range(1100)), subject="subject", **WIENER)


def test_a_huge_request_is_refused_before_anything_is_drawn(fit, many, monkeypatch):
    for work in [
        (simulation, "prior_scalars"),
        (simulation, "on_new_trials"),
        (nigdm.Fit, "some_vectors"),
        (estimates, "grid_of"),
        (study, "Store"),
    ]:
        monkeypatch.setattr(*work, lambda *_: pytest.fail("the work began"))
    wide = fit.model.trials.reindex(columns=range(200))
    for call, message in [
        (lambda: many.predict(draws=100_000), "rows, and the limit is 50,000,000"),
        (
            lambda: many.predict(many.trials[:1], draws=100_000),
            "numbers, and the limit is 200,000,000",
        ),
        (
            lambda: fit.predict(fit.model.trials, draws=1_000_000),
            "rows, and the limit is 50,000,000",
        ),
        (lambda: fit.predict(wide, draws=100_000), "with 200 columns"),
        (lambda: fit.parameters(at={"x": range(10**10)}), "10,000,000,000 values"),
        (lambda: fit.contrast("v", "x", at={"x": range(3000)}), "4,498,500 differences"),
        (
            lambda: nigdm.recover(many, replicates=1, subjects=60_000),
            "subjects need 60,000 effects",
        ),
        (
            lambda: nigdm.recover(many, replicates=1, draws=100_000),
            "numbers, and the limit is 200,000,000",
        ),
    ]:
        with pytest.raises(nigdm.InputError, match=message):
            call()


def test_posterior_draws_of_many_effects_are_counted_first(many):
    with pytest.raises(nigdm.InputError, match="numbers, and the limit is 200,000,000"):
        nigdm.Fit(many, idata=None).predict(many.trials[:1], draws=1_000_000)


def test_a_study_meets_its_largest_size_first(many, monkeypatch):
    monkeypatch.setattr(
        "nigdm_pymc.studies.sizes.respecify", lambda *_: pytest.fail("a model was built")
    )
    with pytest.raises(nigdm.InputError, match="limit is 5,000,000"):
        nigdm.recover(many, replicates=1, trials=[4000, 5000])
    with pytest.raises(nigdm.InputError, match="100 sizes together have 115,445,000 trials"):
        nigdm.recover(many, replicates=1, trials=range(1000, 1100))
