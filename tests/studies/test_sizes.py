import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nigdm_pymc import InputError, Model
from nigdm_pymc.specification.build import record_of
from nigdm_pymc.studies.sizes import resized, resized_design, sizes_of

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


@pytest.fixture(scope="module")
def model():
    """Two patients and four controls, with a quarter of the trials hard, in shuffled order."""
    design = pd.DataFrame({"id": np.repeat([*"abcdef"], 40), "level": [*"eeeh"] * 60})
    design["group"] = np.where(design["id"].isin(["b", "e"]), "patient", "control")
    planned = Model(design.sample(frac=1, random_state=1), subject="id", v="level", a="group")
    return Model(planned.simulate(random_seed=1), subject="id", v="level", a="group")


@given(st.integers(2, 300), st.integers(2, 30))
def test_conditions_and_groups_keep_their_shares(model, trials, subjects):
    design = resized_design([model], (trials, subjects)).table
    assert design["id"].value_counts().tolist() == [trials] * subjects
    hard = (design["level"] == "h").groupby(design["id"]).sum()
    assert (abs(hard - trials / 4) <= 0.5).all()
    assert abs((design["group"] == "patient").sum() / trials - subjects / 3) <= 0.5
    assert (design.groupby("id")["group"].nunique() == 1).all()


def test_a_resized_model_keeps_its_priors_and_lapse_max(model):
    (twin,) = resized([model], (100, None))
    assert record_of(twin.spec) == record_of(model.spec)
    assert twin.lapse_max == model.trials["rt"].max()
    assert twin.trials["id"].value_counts().to_dict() == dict.fromkeys("abcdef", 100)


def test_a_continuous_predictor_keeps_its_distribution():
    x = np.random.default_rng(1).exponential(size=1000)
    design = resized_design([Model(pd.DataFrame({"x": x}), v="x")], (100, None)).table
    np.testing.assert_allclose(
        np.percentile(design["x"], [25, 75]), np.percentile(x, [25, 75]), 0.05
    )


def test_a_size_that_loses_a_condition_is_refused():
    for levels in ([*"a" * 19, "b"], [*"ab" * 10, "c"]):
        with pytest.raises(InputError, match=r"With 4 trials.*larger size"):
            resized([Model(pd.DataFrame({"c": levels}), v="c")], (4, None))


def test_sizes_that_cannot_work_are_refused(model, wiener):
    with pytest.raises(InputError, match="column of subjects"):
        resized([wiener], (None, 5))
    with pytest.raises(InputError, match="the limit is 5,000,000"):
        resized([model], (1_000_000, 1000))
    for bad in ([], [100, 0], "100", 2.5, range(2, 10**12)):
        with pytest.raises(InputError, match="trials"):
            sizes_of(bad, None)


def test_sizes_are_crossed_in_order_and_once():
    assert sizes_of([400, 100, 400], 8) == [(100, 8), (400, 8)]
