import numpy as np
import pandas as pd
import pytest

from nigdm_pymc import InputError, Model
from nigdm_pymc.studies.calibration import Calibration, calibrate, ranks_among

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning")
DRIFT_ALONE = {"a": 1.4, "t": 0.3, "sv": 0, "sn": 0, "lapse": 0}


def study_of(ranks, failed=0):
    rows = [(k, name, rank) for name, own in ranks.items() for k, rank in enumerate(own)]
    table = pd.DataFrame(rows, columns=["replicate", "parameter", "rank"])
    fits = pd.DataFrame({"failed": np.arange(table["replicate"].nunique() + failed) < failed})
    return Calibration(table, fits.assign(ess=1000), 0)


def normal_ranks(rng, shift=0.0, scale=1.0, count=200):
    return ranks_among(rng.normal(shift, scale, (99, count)), rng.normal(size=count), rng)


def test_a_right_model_passes(quick):
    model = Model(pd.DataFrame({"trial": range(40)}), **DRIFT_ALONE)
    study = calibrate(model, replicates=30, random_seed=1, **quick | {"draws": 150})
    assert study.ok
    assert study.summary()["parameter"].tolist() == ["v", "log_likelihood"]
    assert "2 of 2 quantities" in str(study)


def test_the_log_likelihood_catches_a_posterior_that_ignores_the_data(quick):
    class Deaf(Model):
        def fit(self, random_seed, **options):
            fit = super().fit(random_seed=random_seed, **options)
            drift = fit.idata["posterior"]["v"]
            fit.idata["posterior"]["v"] = drift.copy(data=random_seed.normal(0, 3, drift.shape))
            return fit

    model = Deaf(pd.DataFrame({"trial": range(40)}), **DRIFT_ALONE)
    study = calibrate(model, replicates=15, random_seed=1, **quick)
    assert study.summary()["inside"].tolist() == [True, False]
    assert not study.ok
    assert "Not calibrated" in str(study)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"shift": 0.6}, "too high"),
        ({"shift": -0.6}, "too low"),
        ({"scale": 0.5}, "too narrow"),
        ({"scale": 2.0}, "too wide"),
    ],
)
def test_the_verdict_names_the_fault(fault, words):
    rng = np.random.default_rng(1)
    study = study_of({"a": normal_ranks(rng), "v": normal_ranks(rng, **fault)})
    assert study.problems == (f"The ranks of v leave their band: its posterior is {words}.",)


def test_the_bands_hold_jointly_over_the_quantities():
    rng = np.random.default_rng(1)
    band = study_of({k: normal_ranks(rng) for k in "abcdefgh"}).ecdf.query("parameter == 'a'")
    shares = rng.multinomial(200, [0.01] * 100, (5000, 8)).cumsum(axis=-1)[..., :-1] / 200
    outside = (shares < band["lower"].to_numpy()) | (shares > band["upper"].to_numpy())
    assert 0.005 < outside.any(axis=(1, 2)).mean() < 0.015


def test_ties_give_uniform_ranks():
    ranks = ranks_among(np.zeros((99, 2000)), np.zeros(2000), np.random.default_rng(1))
    assert study_of({"tied": ranks}).ok
    assert (ranks.min(), ranks.max()) == (0, 99)


def test_many_failures_spoil_the_verdict():
    ranks = {"v": normal_ranks(np.random.default_rng(1))}
    assert study_of(ranks, failed=5).ok
    assert "fits failed" in study_of(ranks, failed=20).problems[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 3}, "from 10"),
        ({"trials": [50, 100]}, "one number of trials"),
        ({"draws": 20}, "at least 99 draws"),
    ],
)
def test_bad_options_are_refused(wiener, options, message):
    with pytest.raises(InputError, match=message):
        calibrate(wiener, **options)
