import dataclasses
import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nigdm_pymc import InputError
from nigdm_pymc.cli.app import main as command
from nigdm_pymc.theory import comparisons, equivalence
from nigdm_pymc.theory.figures import plot_equivalence, plot_inference, plot_laplace
from nigdm_pymc.theory.inference import infer

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def result():
    # β differs from α, so that a slip in converting the scale would show
    return equivalence(
        mu=2, beta=16, a=6, z=0.4, dt=0.016, n=20_000, margin=0.05, cores=1, random_seed=1
    )


@pytest.fixture
def short_chains(monkeypatch):
    """For tests that ask nothing of convergence."""
    monkeypatch.setattr("nigdm_pymc.theory.inference._DRAWS", 40)
    monkeypatch.setattr("nigdm_pymc.theory.inference._TUNE", 60)


def test_the_claim_holds_and_the_control_is_detected(result):
    assert result.verdicts == {"conditioned": "equivalent", "independent": "different"}
    p_values = result.tests.set_index("scheme").filter(like="p_")
    assert (p_values.loc["conditioned"] > 1e-3).all()
    assert (p_values.loc["independent", ["p_ks", "p_share"]] < 1e-3).all()
    assert "conditioned  equivalent" in str(result)
    assert "mu=2, kappa=1, alpha=4, beta=16, a=6, z=0.4, dt=0.016" in str(result)


def test_shares_and_means_are_tested_as_by_welch(result):
    rng = np.random.default_rng(4)
    schemes = ("between", "conditioned", "independent")
    samples = {scheme: result.setting.draw(scheme, 2000, rng) for scheme in schemes}
    row = comparisons.tests(samples, 0.02).iloc[0]
    for name, column in (("p_share", "response"), ("p_mean", "rt")):
        pair = (samples[scheme][column] for scheme in schemes[:2])
        assert row[name] == pytest.approx(stats.ttest_ind(*pair, equal_var=False).pvalue, abs=1e-3)


def test_the_laplace_transform_matches_except_for_the_control(result):
    table = result.laplace
    errors = (table["estimate"] - table["on_grid"].fillna(table["exact"])).abs() / table["se"]
    worst = errors.groupby(table["scheme"]).max()
    assert (worst.drop("independent") < 4).all()
    assert worst["independent"] > 10


def test_each_scheme_approaches_its_own_limit_as_the_step_shrinks(result):
    gaps = result.steps.pivot(index="dt", columns="scheme")
    for column in [
        ("to_exact", "between"),
        ("to_exact", "conditioned"),
        ("to_wiener", "independent"),
    ]:
        assert gaps[column].iloc[0] < min(0.04, gaps[column].iloc[-1] / 3)
    assert gaps["to_exact", "independent"].min() > 0.08


def test_only_the_control_misses_thompson_sampling(result):
    table = result.thresholds[result.thresholds["scheme"] != "independent"]
    assert (abs(table["share"] - table["on_grid"].fillna(table["exact"])) < 4 * table["se"]).all()
    highest = result.thresholds.groupby("scheme").last()
    assert highest["exact"].to_numpy() == pytest.approx(highest["thompson"], abs=0.005)
    assert highest.loc["independent", ["share", "wiener"]].tolist() == pytest.approx(
        [1, 1], abs=1e-3
    )


def test_the_summary_and_the_histogram_tell_one_story(result):
    for row in result.summary.itertuples():
        own = result.histogram[result.histogram["scheme"] == row.scheme]
        middle, median = np.interp([0, row.response * row.q50], own["end"], own["cdf"])
        assert abs(median - middle) == pytest.approx(row.share / 2, abs=0.01)
        area = (own["density"] * (own["end"] - own["start"])).sum()
        assert 0.97 < area <= 1


def test_fits_agree_except_for_the_control(result):
    table = result.posteriors.set_index(["scheme", "parameter"])
    # The fits count time in another unit, so this also checks the way back.
    assert table.loc["exact", "truth"].tolist() == pytest.approx([1, 3, 0.4, 1, 0.5])
    assert (table.loc["exact", "from_truth"].abs() < 3.5).all()
    assert (table.loc["conditioned", "from_between"].abs() < 3.5).all()
    spreads = table.loc["independent"].loc[["sv", "sn"]]
    assert (spreads["upper"] < spreads["truth"]).all()
    assert result.diagnostics["converged"].all()
    assert "Not converged" not in str(result)


@pytest.mark.usefixtures("short_chains")
def test_independent_draws_leave_little_variation_on_a_fine_grid(result):
    """On a coarse one, single steps from the heavy tails end trials early, and that keeps sn up."""
    fine = dataclasses.replace(result.setting, dt=0.001)
    fits = infer(fine, 1500, np.random.default_rng(1), 1, ("between", "independent"))
    spreads = fits.posteriors.query("scheme == 'independent' and parameter in ('sv', 'sn')")
    assert (spreads["mean"] / spreads["truth"] < 0.5).tolist() == [True, True]


def test_predictive_checks_are_in_seconds(result):
    medians = result.predictions.query("statistic == 'rt 50%' and response == 'upper'")
    larger_samples = result.summary.query("response == 1")["q50"].to_numpy()
    for column in ("observed", "predicted"):
        assert medians[column].to_numpy() == pytest.approx(larger_samples, rel=0.15)


def test_a_fit_that_failed_is_named(result):
    states = result.diagnostics.assign(converged=[True, False, True, True], misfits=[0, 0, 0, 2])
    failed = dataclasses.replace(result, diagnostics=states)
    assert "do not trust: between. " in str(failed)
    assert "Predictive checks flag independent." in str(failed)
    assert "Not converged: between" in plot_inference(failed).get_supxlabel()


@pytest.mark.usefixtures("short_chains")
def test_the_command_writes_what_the_function_gives_on_any_number_of_cores(tmp_path, capsys):
    small = equivalence(n=100, dt=0.01, cores=1, random_seed=2)
    assert small.verdicts["conditioned"] == "undecided"
    assert "need about 88,000" in str(small)
    arguments = ["equivalence", "--n=100", "--dt=0.01", "--seed=2", f"--out={tmp_path}"]
    with pytest.raises(SystemExit) as done:
        command([*arguments, "--cores=2"])
    assert done.value.code == (0 if small.diagnostics["converged"].all() else 3)
    assert capsys.readouterr().out == f"{small}\n"
    assert len(small.tables) == 9
    for name, table in small.tables.items():
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / f"{name}.csv"), table)
    for name in ("equivalence", "laplace", "inference"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit) as refused:
        command(arguments)
    assert refused.value.code == 2
    assert "--overwrite" in capsys.readouterr().err


@pytest.mark.usefixtures("short_chains")
def test_a_setting_with_one_response_and_a_blind_control():
    belief = {"mu": 20, "kappa": 1e6, "alpha": 1e6, "beta": 1e6}
    sure = equivalence(**belief, n=1000, margin=0.3, cores=1, random_seed=3)
    assert "The control was not detected" in str(sure)
    assert sure.summary.query("response == -1")["mean"].isna().all()
    assert plot_inference(sure).axes[-1].lines  # its checks of the lower response are empty


def test_figures_draw_the_tables_and_change_no_setting(result):
    before = dict(matplotlib.rcParams)
    main, fits = plot_equivalence(result), plot_inference(result)
    for figure in (main, fits, plot_laplace(result)):
        figure.savefig(io.BytesIO(), format="png", dpi=30)
    shares = result.thresholds.query("scheme == 'independent'")["share"]
    assert list(main.axes[3].lines[2].get_ydata()) == shares.tolist()
    assert "independent: different" in main.axes[1].get_legend_handles_labels()[1]
    means = result.posteriors.query("parameter == 'sn'")["mean"]
    assert [line.get_ydata()[0] for line in fits.axes[4].lines] == [0.5, *means]
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 10}, "n must be"),
        ({"alpha": 1}, "alpha must be above 1"),
        ({"kappa": -1}, "kappa must be"),
        ({"a": [1, 2]}, "a must be one number"),
        ({"dt": 0}, "dt must be above 0"),
        ({"dt": 1e-9}, "the limit"),
        ({"margin": 2}, "margin must be"),
        ({"cores": 0}, "cores must be"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(InputError, match=message):
        equivalence(**changes)
