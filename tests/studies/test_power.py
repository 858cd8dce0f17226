import json

import pandas as pd
import pytest
from scipy import stats

import nigdm_pymc as nigdm

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning")
FIXED = {"a": 1.5, "t": 0.3, "sv": 0, "sn": 0, "lapse": 0}
DESIGN = pd.DataFrame({"c": ["x", "y"] * 20})


@pytest.fixture(scope="module")
def study(quick):
    model = nigdm.Model(DESIGN, v="c", priors={"v_c": "Normal(0, 1)"}, **FIXED)
    options = quick | {"draws": 400, "values": {"v": 1, "v_c": 0.5}, "trials": [40, 800]}
    return nigdm.recover(model, replicates=12, random_seed=1, **options)


def test_power_counts_the_intervals_that_exclude_the_point(study):
    table = study.power("v_c[y] > 0", probability=0.975)
    rows = study.estimates.query("parameter == 'v_c[y]'")
    counts = (rows["lower"] > 0).groupby(rows["trials"]).sum()
    assert (12 * table["power"]).tolist() == pytest.approx(counts.tolist())
    assert table["power"][0] < 0.5 < table["power"][1]
    for count, (_, row) in zip(counts, table.iterrows(), strict=True):
        assert (row["lower"], row["upper"]) == pytest.approx(
            stats.binomtest(count, 12).proportion_ci()
        )


def test_arithmetic_and_equalities_have_power_too(study):
    texts = ["v_Intercept + v_c[y] > 1.2 * v_Intercept", "v_c[y] < 0", "v_c[y] = 0.5", "v_c[y] = 0"]
    table = study.power(texts).query("trials == 800")
    assert (table["power"] > 0.5).tolist() == (table["true"] == 1).tolist() == [1, 0, 1, 0]
    with pytest.raises(nigdm.InputError, match=r"Did you mean 'v_c\[y\]'"):
        study.power("v_c > 0")
    with pytest.raises(nigdm.InputError, match="probability must"):
        study.power("v_c[y] > 0", probability=95)


def test_a_resumed_study_has_the_same_power_and_each_model_its_own_names(quick, tmp_path):
    models = {"full": nigdm.Model(DESIGN, v="c", **FIXED), "null": nigdm.Model(DESIGN, **FIXED)}
    options = quick | {"replicates": 2, "out": tmp_path, "random_seed": 1}
    first, again = (nigdm.recover(models, **options).power(["v_c[y] > 0", "v > 0"]) for _ in "12")
    pd.testing.assert_frame_equal(first, again)
    assert first[["model", "hypothesis"]].to_numpy().tolist() == [
        ["full", "v_c[y] > 0"],
        ["null", "v > 0"],
    ]
    assert first["criterion"][0] == "probability >= 0.95"
    path = tmp_path / "replicates" / "model0-0.json"
    record = json.loads(path.read_text())
    del record["posterior"]
    path.write_text(json.dumps(record))
    with pytest.raises(nigdm.InputError, match="earlier release"):
        nigdm.recover(models, **options).power("v_c[y] > 0")
