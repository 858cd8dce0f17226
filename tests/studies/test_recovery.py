import numpy as np
import pandas as pd
import pymc as pm
import pytest

from nigdm_pymc import ConvergenceWarning, InputError, Model, Notice
from nigdm_pymc.families.learning.model import LearningModel
from nigdm_pymc.learning.bandit_design import bandit_design
from nigdm_pymc.studies.recovery import recover

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning")
TRUTH = {"v": 1.5, "a": 1.4, "t": 0.3}


@pytest.fixture(scope="module")
def study(wiener, quick):
    return recover(wiener, replicates=12, trials=[40, 640], random_seed=1, **quick)


def test_estimates_cover_the_truth_and_sharpen_with_the_root_of_the_trials(study):
    table = study.summary().set_index(["trials", "parameter"])
    assert table["coverage"].mean() >= 0.85
    assert (table.loc[640, "correlation"] > 0.95).all()
    assert (table.loc[640, "of_prior"] < 0.2).all()
    assert (table.loc[40, "width"] / table.loc[640, "width"]).between(2.5, 6).all()


def test_the_summary_is_that_of_the_estimates(study):
    v = study.estimates.query("trials == 40 and parameter == 'v'")
    row = study.summary().iloc[0]
    assert row["bias"] == pytest.approx(v["mean"].mean() - v["truth"].mean())
    assert row["rmse"] == pytest.approx(np.linalg.norm(v["mean"] - v["truth"]) / np.sqrt(12))
    assert row["of_prior"] == pytest.approx(row["width"] / (2 * 1.96 * 3), rel=0.05)


def test_a_replicates_seed_gives_its_truth_at_every_size(study, wiener):
    truths = study.estimates.pivot_table("truth", ["replicate", "parameter"], "trials")
    assert truths[40].equals(truths[640])
    again = wiener.simulate(random_seed=int(study.fits["seed"][3]))
    assert again.attrs["truth"] == pytest.approx(truths[40][3].to_dict())
    assert study.fits["seed"].nunique() == 12


def test_fits_that_did_not_converge_are_counted_and_shown(wiener, quick):
    with pytest.warns(ConvergenceWarning, match="2 of 2 fits did not converge"):
        short = recover(wiener, replicates=2, random_seed=1, **quick)
    assert short.summary()["unconverged"].tolist() == [2, 2, 2]
    assert "2 of 2 fits did not converge" in str(short)
    assert short.fits["problem"].str.contains("effective sample size").all()
    with pytest.raises(InputError, match="No fit converged"):
        short.summary(converged_only=True)
    longer = quick | {"draws": 1000, "tune": 200, "chains": 4}
    long = recover(wiener, replicates=3, values=TRUTH, random_seed=1, **longer)
    assert long.summary(converged_only=True)["fits"].tolist() == [long.fits["converged"].sum()] * 3


def test_a_fit_that_fails_is_counted_and_the_study_goes_on(wiener, quick):
    class Fragile(Model):
        def fit(self, **options):
            if (self.trials["response"] == 1).mean() > 0.5:
                raise RuntimeError("No start was found.")
            return super().fit(**options)

    model = Fragile.of(wiener.spec)
    with pytest.warns(ConvergenceWarning, match="fits failed.*No start was found"):
        study = recover(model, replicates=6, random_seed=1, **quick)
    failed = study.fits["failed"]
    assert len(failed) == 6
    assert 0 < failed.sum() < 6
    assert set(study.estimates["replicate"]) == set(study.fits["replicate"][~failed])
    with pytest.raises(InputError, match=r"Every replicate failed\. No start"):
        recover(model, replicates=2, values=TRUTH, random_seed=1, **quick)


def test_an_intercept_trades_off_against_its_contrast(quick):
    design = pd.DataFrame({"c": [*"a" * 10, *"b" * 190]})
    model = Model(design, v="c", a=1.4, t=0.3, sv=0, sn=0, lapse=0)
    values = {"v_Intercept": 1, "v_c": [0.5]}
    study = recover(model, replicates=12, values=values, random_seed=1, **quick)
    assert study.estimates["truth"].tolist() == [1, 0.5] * 12
    assert study.tradeoffs()["correlation"].item() < -0.7  # −√0.95 in theory


def test_subjects_effects_are_recovered_under_their_own_labels(quick):
    design = pd.DataFrame({"id": np.repeat([*"xy"], 150)})
    model = Model(design, subject="id", a=1.4, t=0.3, sv=0, sn=0, lapse=0)
    with pytest.warns(Notice, match="No value was given for v_Intercept"):
        study = recover(
            model, replicates=1, subjects=8, values={"v_sd_id": 1.5}, random_seed=1, **quick
        )
    assert study.effects["level"].tolist() == [*"12345678"]
    assert study.summary(effects=True).set_index("parameter").loc["v_id", "correlation"] > 0.9


def test_a_learning_model_takes_more_subjects_but_not_more_trials(quick):
    design = bandit_design([0.2, 0.8], trials=40, subjects=2, random_seed=1)
    options = {"learner": "delta", "subject": "subject", "trial": "trial", "feedback": "chosen"}
    options |= {"rewards": ("reward_upper", "reward_lower"), "sv": 0, "sn": 0, "lapse": 0}
    model = LearningModel(design, **options)
    study = recover(model, replicates=2, subjects=4, random_seed=1, **quick)
    assert study.effects["level"].nunique() == 4
    assert study.summary()["coverage"].mean() > 0.7
    with pytest.raises(InputError, match="depend on those before"):
        recover(model, replicates=1, trials=80)
    with pytest.raises(InputError, match="Build it on a design"):
        recover(LearningModel(model.simulate(random_seed=1), **options), replicates=1, subjects=4)


def test_the_confusion_matrix_tells_two_distinct_models_apart(quick):
    design, plain = pd.DataFrame({"c": [*"ab"] * 100}), {"t": 0.3, "sv": 0, "sn": 0, "lapse": 0}
    models = {"drift": Model(design, v="c", **plain), "caution": Model(design, a="c", **plain)}
    values = {
        "drift": {"v_Intercept": -1.5, "v_c": 3, "a": 1.5},
        "caution": {"v": 1, "a": 1, "a_c": 1},
    }
    study = recover(models, replicates=2, values=values, random_seed=1, **quick)
    assert study.confusion().to_numpy().tolist() == [[1, 0], [0, 1]]
    assert study.confusion(clear=True).to_numpy().tolist() == [[1, 0, 0], [0, 1, 0]]
    assert len(study.fits) == 8
    own = study.estimates.query("model == 'caution' and parameter == 'a_c[b]'")
    assert own["mean"].between(0.7, 1.3).all()
    study.comparisons["dse"] *= 100
    assert study.confusion(clear=True).to_numpy().tolist() == [[0, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 0}, "replicates must be"),
        ({"replicates": 60_000, "trials": [10, 20]}, "to 50,000"),
        ({"values": {"vv": 1}}, "Did you mean 'v'"),
        ({"values": TRUTH | {"a": -1}}, "a .*must be"),
        ({"draws": 1}, "draws must be"),
        ({"executor": 4}, r"workers\(4\)"),
        ({"random_seed": "one"}, "seed must be"),
    ],
)
def test_bad_options_are_refused_before_the_folder_is_claimed(wiener, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        recover(wiener, **{"replicates": 2, "out": tmp_path} | options)
    assert not list(tmp_path.iterdir())


def test_models_that_cannot_be_confused_are_refused(wiener, study):
    late, short = Model(wiener.trials, deadline=2, lapse=0), Model(wiener.trials[:9], lapse=0)
    for models, message in [
        ({"a": wiener}, "at least two"),
        ({"a": wiener, "b": late}, "differ in their deadline"),
        ({"a": wiener, "b": short}, "differ in their table"),
        (wiener.trials, "needs a Model"),
    ]:
        with pytest.raises(InputError, match=message):
            recover(models, replicates=1)
    with pytest.raises(InputError, match="a dict for each model"):
        recover({"one": wiener, "two": wiener}, replicates=1, values=TRUTH)
    with pytest.raises(InputError, match="several models"):
        study.confusion()


def test_a_pymc_model_is_told_from_ours():
    with pytest.raises(InputError, match=r"not a pymc\.Model.*nigdm\.Model\(.*pymc_model"):
        recover(pm.Model(), replicates=1)
