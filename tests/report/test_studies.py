import io

import numpy as np
import pandas as pd
import pytest

from nigdm_pymc import InputError
from nigdm_pymc.report import studies
from nigdm_pymc.studies.calibration import Calibration
from nigdm_pymc.studies.recovery import Recovery

NAMES = ["v", "a", r"v_c[$\oops$]"]


def grid(**axes):
    return pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)


@pytest.fixture(scope="module")
def recovery():
    """The errors of `a` mirror those of `v`, and model "one" wins three times in four."""
    cells = {"model": ["one", "two"], "trials": [100, 400], "subjects": [1]}
    table = grid(**cells, replicate=range(8), parameter=NAMES)
    error = (table["replicate"] - 3.5) / table["trials"] ** 0.5
    table["truth"] = table["replicate"].where(table["parameter"] != "a", 1.0)
    table["mean"] = table["truth"] + error.where(table["parameter"] != "a", -error)
    table = table.assign(lower=table["mean"] - 1, upper=table["mean"] + 1)
    fits = grid(**cells, replicate=range(8), fitted=["one", "two"]).assign(failed=False)
    table["converged"], fits["converged"] = table["replicate"] > 1, fits["replicate"] > 1
    lost = (fits["fitted"] == "one") == (fits["replicate"] < 2)
    priors = grid(**cells, parameter=NAMES).assign(lower=-5, upper=5)
    return Recovery(table, table[:0], fits, fits.assign(elpd_diff=-3.0 * lost, dse=1.0), priors, 0)


def texts(figure):
    figure.savefig(io.BytesIO(), dpi=30)  # a label that is read as mathematics would fail here
    return [text.get_text() for axes in figure.axes for text in axes.texts]


def test_recovery_shows_the_chosen_size_and_marks_unconverged_fits(recovery):
    figure = studies.plot_recovery(recovery, trials=100)
    texts(figure)
    _, converged, unconverged = figure.axes[0].lines
    np.testing.assert_allclose(unconverged.get_xydata(), [[0, -0.35], [1, 0.75]])
    assert len(converged.get_xdata()) == 6
    assert "not converged (2)" in [text.get_text() for text in figure.legends[0].texts]
    assert figure.axes[1].get_xlabel() == "replicates, by estimate"


def test_data_needed_draws_the_error_at_each_size(recovery):
    line = studies.plot_data_needed(recovery, "v").axes[0].lines[0]
    spread = np.arange(8).std()
    np.testing.assert_allclose(line.get_xydata(), [[100, spread / 10], [400, spread / 20]])


def test_tradeoffs_are_drawn_in_any_order(recovery):
    assert texts(studies.plot_tradeoffs(recovery)) == ["−1.00", "1.00", "−1.00"]
    assert texts(studies.plot_tradeoffs(recovery, ["a", "v"])) == ["−1.00"]


def test_confusion_has_a_row_for_each_generating_model(recovery):
    assert texts(studies.plot_confusion(recovery)) == ["75%", "25%"] * 4


def test_calibration_marks_the_quantity_that_leaves_its_band():
    ranks = grid(parameter=["v", "sv"], replicate=range(100))
    ranks["rank"] = ranks["replicate"] // np.where(ranks["parameter"] == "sv", 2, 1)
    fits = pd.DataFrame({"converged": [True] * 100})
    uniform, shifted = studies.plot_calibration(Calibration(ranks, fits, 0)).axes
    assert [uniform.get_title("left"), shifted.get_title("left")] == ["v", "sv: too high"]
    np.testing.assert_allclose(uniform.lines[-1].get_ydata(), 0, atol=1e-12)
    assert shifted.lines[-1].get_ydata().max() == pytest.approx(0.5)


def test_what_the_study_lacks_is_refused(recovery):
    with pytest.raises(InputError, match=r"no trials=200.*100, 400"):
        studies.plot_recovery(recovery, trials=200)
    with pytest.raises(InputError, match="no parameter 'sn'"):
        studies.plot_recovery(recovery, ["sn"])
    with pytest.raises(InputError, match=r"what calibrate\(\) returns"):
        studies.plot_calibration(recovery)
