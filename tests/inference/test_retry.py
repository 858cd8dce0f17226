import signal
from concurrent.futures import Executor, Future

import arviz as az
import numpy as np
import pytest
import xarray as xr
from designs import SHALLOW, WIENER, model_of, quick_fit, quiet
from helpers import ROOT
from scipy.signal import lfilter

import nigdm_pymc as nigdm
from nigdm_pymc.cli.app import main
from nigdm_pymc.inference import extension, sampling
from nigdm_pymc.inference.diagnostics import Diagnostics
from nigdm_pymc.inference.retry import pooled
from nigdm_pymc.inference.sampler_statistics import least_bfmi
from nigdm_pymc.report.methods import methods

FULL = {"tune": 200, "cores": 1, "progressbar": False, "random_seed": 1}


@pytest.fixture
def spoiling(monkeypatch):
    """Pass each run of the real sampler through a function, and list the runs' options."""

    def install(spoil):
        calls, real, real_start = [], sampling.run_nuts, sampling.start_walnuts

        def run(initial, options):
            calls.append(options)
            return spoil(len(calls), *real(initial, options))

        def start(spec, initial, chains, tune, target_accept, seed, *others):
            more, running = real_start(spec, initial, chains, tune, target_accept, seed, *others)

            def spoiled(count):
                calls.append({"target_accept": target_accept, "seed": seed, "draws": count})
                return spoil(len(calls), *more(count))

            return spoiled, running

        monkeypatch.setattr(sampling, "run_nuts", run)
        monkeypatch.setattr(sampling, "start_walnuts", start)
        return calls

    return install


def sticky(_, vectors, statistics):
    """Repeat draws, so that a run has an effective sample size of about 300."""
    return vectors[:, np.arange(vectors.shape[1]) // 14 * 14], statistics


def diverging_at_first(call, vectors, statistics):
    flags = xr.zeros_like(statistics["diverging"]) | ((statistics["draw"] == 3) & (call == 1))
    return vectors, statistics.assign(diverging=flags)


def test_thinning_hides_no_divergence():
    flags = np.arange(6).reshape(1, 6) == 3
    arrays = {"diverging": flags, "reached_max_treedepth": flags, "energy": 1.0 * flags}
    statistics = xr.Dataset({k: (("chain", "draw"), x) for k, x in arrays.items()})
    first = np.arange(6.0).reshape(1, 6, 1)
    vectors, kept = pooled([(first, statistics), (first + 6, statistics)], 2)
    assert vectors.ravel().tolist() == [0, 2, 4, 6, 8, 10]
    assert np.flatnonzero(kept["diverging"]).tolist() == [1, 4]
    assert np.flatnonzero(kept["reached_max_treedepth"]).tolist() == [1, 4]


@pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning")
@pytest.mark.parametrize("sampler", ["walnuts", "nutpie"])
def test_a_narrow_miss_is_followed_by_new_runs(spoiling, sampler):
    calls, model = spoiling(sticky), model_of(**WIENER)
    alone = model.fit(retry=False, sampler=sampler, **FULL).diagnose()
    with pytest.warns(nigdm.Notice, match="Sampling once more"):
        fit = model.fit(sampler=sampler, **FULL)
    assert alone.ess < 400 < fit.diagnose().ess
    assert len(calls[1:]) == fit.run["thinning"] > 1
    seeds = {call["seed"] for call in calls[1:]}
    assert len(seeds) == (1 if sampler == "walnuts" else fit.run["thinning"])
    assert fit.vectors().shape[:2] == (4, 1000)


def test_divergences_bring_smaller_steps_unless_the_user_chose_them(spoiling):
    calls, model = spoiling(diverging_at_first), model_of(**WIENER)
    with pytest.warns(nigdm.Notice, match="4 divergences. Sampling afresh"):
        fit = model.fit(**FULL)
    assert fit.diagnose().ok
    assert fit.run["target_accept"] == calls[1]["target_accept"] > calls[0]["target_accept"]
    calls.clear()
    with pytest.warns(nigdm.ConvergenceWarning, match="diverged"):
        model.fit(target_accept=0.8, **FULL)
    assert len(calls) == 1


def test_divergences_at_a_large_sn_get_another_remedy_and_no_smaller_steps(spoiling):
    calls = spoiling(diverging_at_first)
    model = model_of(t=0.1, sv=0, st=0, lapse=0, priors={"sn": "Uniform(0.75, 0.9)"})
    with pytest.warns(nigdm.ConvergenceWarning, match="sn reaches above 0.707.*st='1'"):
        model.fit(chains=2, **FULL)
    assert len(calls) == 1


def test_a_stuck_chain_is_run_again_with_smaller_steps(spoiling):
    def stuck_at_first(call, vectors, statistics):
        stuck = (statistics["chain"] == 0) & (call == 1)
        vectors = np.where(stuck.to_numpy()[:, None, None], vectors[0, 0], vectors)
        return vectors, statistics.assign(diverging=statistics["diverging"] | stuck)

    calls = spoiling(stuck_at_first)
    with pytest.warns(nigdm.Notice, match="1,000 divergences. Sampling afresh"):
        assert model_of(**WIENER).fit(**FULL).diagnose().ok
    assert len(calls) == 2


def test_short_runs_and_chains_that_disagree_are_not_repeated(spoiling):
    calls = spoiling(
        lambda _, x, statistics: (x + 0.1 * np.arange(len(x))[:, None, None], statistics)
    )
    assert not quick_fit(model_of(**WIENER)).diagnose().ok
    assert not quick_fit(model_of(**WIENER), draws=1000).diagnose().ok
    assert len(calls) == 2


def test_a_seed_in_the_options_does_not_repeat_the_run(spoiling):
    calls = spoiling(sticky)
    with quiet():
        fit = model_of(**WIENER).fit(**FULL, sampler_options={"seed": 7})
    assert calls[0]["seed"] == fit.run["seed"] == 7
    assert len({call["seed"] for call in calls}) == len(calls) > 1


def test_auto_stops_at_its_floor_when_the_verdict_holds():
    fit = model_of(**WIENER).fit("auto", **FULL)
    assert fit.diagnose().ok
    assert (fit.run["draws"], fit.run["auto_draws"]) == (500, True)
    assert "set by the diagnostics" in methods(fit, fit.diagnose())
    assert np.array_equal(fit.vectors(), model_of(**WIENER).fit(500, **FULL).vectors())


def test_auto_goes_on_to_a_margin_and_keeps_every_draw(spoiling):
    calls = spoiling(sticky)
    with pytest.warns(nigdm.Notice, match="sampling goes on because [vat] mixes slowly"):
        fit = model_of(**WIENER).fit("auto", **FULL)
    assert fit.diagnose().ok
    assert fit.diagnose().ess >= 600
    assert fit.vectors().shape[1] == fit.run["draws"] == sum(call["draws"] for call in calls) > 1000


def test_auto_gives_up_on_chains_that_disagree(spoiling):
    spoiling(lambda _, x, statistics: (x + 0.1 * np.arange(len(x))[:, None, None], statistics))
    with pytest.warns(nigdm.ConvergenceWarning, match="different solutions"):
        assert model_of(**WIENER).fit("auto", **FULL).run["draws"] < 1500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"draws": "many"}, "whole number or 'auto'"),
        ({"draws": "auto", "chains": 1}, "at least two"),
        ({"draws": "auto", "sampler": "pymc"}, "needs the sampler walnuts.*not pymc"),
        ({"draws": "auto", "sampler_options": {"maxdepth": 5}}, "does not take sampler_options"),
        ({"sampler": "walnuts", "sampler_options": {"maxdepth": 5}}, "Use sampler='nutpie'"),
    ],
)
def test_settings_that_cannot_work_are_refused(arguments, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of(**WIENER).fit(**arguments)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_in_a_terminal_alone_and_is_wiped(monkeypatch, capsys, terminal):
    monkeypatch.setattr("nigdm_pymc.inference.progress._INTERVAL", -1)
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    model_of(**WIENER).fit(**FULL | {"progressbar": True})
    shown = capsys.readouterr().err
    assert ("Sampling: 100% done" in shown and shown.endswith(" \r")) if terminal else not shown


def test_the_quantity_that_held_a_run_up_is_named_with_its_subject(spoiling):
    model = model_of(v="1", t="1 + (1|subject)", st=0, **WIENER)
    index = model.coefficients.labels.index("t_subject[3]")

    def one_sticks(call, vectors, statistics):
        vectors[..., index] = sticky(call, vectors, statistics)[0][..., index]
        return vectors, statistics

    spoiling(one_sticks)
    with pytest.warns(nigdm.Notice, match=r"because t_subject\[3\] \(t for subject 3\) mixes"):
        fit = model.fit("auto", target_accept=0.9, **FULL)
    assert "lengthened because t_subject[3] (t for subject 3)" in str(fit)


def test_random_effects_are_diagnosed_only_once_the_scalars_have_mixed(spoiling, monkeypatch):
    model = model_of(v="1 + (1|subject)", st=0, **WIENER)
    looks = []
    real_table = Diagnostics.table

    def table(self, vectors, labels, only=None):
        looks.append((vectors.shape[1], len(labels if only is None else only)))
        return real_table(self, vectors, labels, only=only)

    monkeypatch.setattr(Diagnostics, "table", table)
    spoiling(sticky)
    with quiet():
        fit = model.fit("auto", target_accept=0.95, **FULL)
    lengths = {length for length, _ in looks}
    with_effects = {length for length, count in looks if count == len(fit.labels())}
    assert fit.diagnose().ok
    assert fit.run["draws"] in with_effects
    assert min(with_effects) > sorted(lengths)[2]


def test_ctrl_c_during_the_diagnostics_keeps_the_draws(monkeypatch):
    real_table = Diagnostics.table

    def interrupted_once(*_, **__):
        monkeypatch.setattr(Diagnostics, "table", real_table)
        signal.raise_signal(signal.SIGINT)

    model = model_of(st=0, **WIENER)
    monkeypatch.setattr(Diagnostics, "table", interrupted_once)
    with quiet():
        stopped = model.fit(100, **FULL)
        whole = model.fit(100, **FULL)
    assert stopped.run["interrupted"]
    np.testing.assert_array_equal(stopped.vectors(), whole.vectors())


def test_the_verdict_on_thinned_draws_is_about_every_transition(spoiling, tmp_path):
    energies = []

    def funnel(call, vectors, statistics):
        noise = np.random.default_rng(call).standard_normal(vectors.shape[:2])
        energies.append(lfilter([1], [1, -0.9], noise))
        statistics["energy"][:] = energies[-1]
        statistics["reached_max_treedepth"][:] = statistics["draw"] % 20 == 1  # all are dropped
        return sticky(call, vectors, statistics)

    spoiling(funnel)
    with quiet():
        model_of(st=0, **WIENER).fit(**FULL).save(tmp_path / "fit.nc")
    fit, whole = nigdm.load(tmp_path / "fit.nc"), np.hstack(energies)
    successive = az.bfmi(xr.DataArray(whole, dims=("chain", "draw"))).min().item()
    assert successive < 0.3 < az.bfmi(fit.idata)["energy"].min()
    assert 1 < fit.run["thinning"] < 16  # it stopped once the draws had mixed
    assert least_bfmi(fit.idata["sample_stats"].to_dataset()) == pytest.approx(successive, rel=0.05)
    with quiet():
        longer = fit.extend(10, cores=1, progressbar=False, random_seed=1)
    for verdict in (fit.diagnose(), longer.diagnose()):
        assert "BFMI is 0." in str(verdict)
        assert "5% of the draws reached the greatest tree depth" in str(verdict)


def test_neighbouring_divergences_are_each_counted_after_thinning(spoiling):
    def two_in_a_row(call, vectors, statistics):
        statistics["diverging"][0, :2] = call == 2
        return sticky(call, vectors, statistics)

    spoiling(two_in_a_row)
    with pytest.warns(nigdm.Notice), pytest.warns(nigdm.ConvergenceWarning, match="2 of 8,000"):
        model_of(st=0, **WIENER).fit(target_accept=0.8, **FULL)


@pytest.mark.filterwarnings("ignore::FutureWarning:arviz_stats")
@pytest.mark.parametrize("options", [{}, SHALLOW], ids=["walnuts", "nutpie"])
def test_arviz_reads_the_statistics(options):
    fit = quick_fit(model_of(st=0, sv="1", sn="1", lapse=0), **options)
    statistics = fit.idata["sample_stats"]
    found = az.diagnose(fit.idata, show_diagnostics=False, return_diagnostics=True)[1]
    assert (found["treedepth"]["pct"] > 1) == ("tree depth" in str(fit.diagnose())) == bool(options)
    assert least_bfmi(statistics.to_dataset()) == pytest.approx(found["bfmi"]["bfmi_values"].min())
    assert (statistics["n_steps"] >= 2 ** statistics["tree_depth"] - 1).all()
    kinetic = statistics["energy"] + statistics["lp"]
    assert kinetic.mean() == pytest.approx(len(fit.labels()) / 2, rel=0.2)


def test_a_fit_saved_with_other_names_gets_arviz_s_and_extends():
    path = ROOT / "tests/saved/model_1.nc"
    saved = xr.load_datatree(path, engine="h5netcdf")["sample_stats"]
    with quiet():
        longer = nigdm.load(path).extend(10, cores=1, progressbar=False, random_seed=1)
    statistics = longer.idata["sample_stats"]
    assert (statistics["tree_depth"][:, :-10] == saved["depth"]).all()
    assert np.isfinite(statistics["lp"]).all()
    assert statistics["reached_max_treedepth"].dtype == bool


def ctrl_c_in(run, spoil):
    def spoiled(call, vectors, statistics):
        if call == run:
            signal.raise_signal(signal.SIGINT)
        return spoil(call, vectors, statistics)

    return spoiled


@pytest.mark.parametrize(
    ("spoil", "settings"),
    [
        (sticky, {"draws": 1000}),
        (sticky, {"draws": 1000, "sampler": "nutpie"}),
        (sticky, {"draws": "auto"}),
        (diverging_at_first, {"draws": 1000}),
    ],
)
def test_ctrl_c_in_a_retry_returns_the_finished_run_with_its_verdict(spoiling, spoil, settings):
    calls, model = spoiling(ctrl_c_in(2, spoil)), model_of(st=0, **WIENER)
    with pytest.warns(nigdm.Notice), pytest.warns(nigdm.ConvergenceWarning, match="Ctrl-C"):
        fit = model.fit(**settings, **FULL)
    calls.clear()
    with quiet():
        alone = model.fit(**settings | {"draws": fit.run["draws"]}, retry=False, **FULL)
    np.testing.assert_array_equal(fit.vectors(), alone.vectors())
    assert fit.diagnose().problems == alone.diagnose().problems
    assert fit.run["target_accept"] == alone.run["target_accept"]


def test_ctrl_c_while_extending_returns_the_earlier_draws(monkeypatch):
    fit = quick_fit(model_of(st=0, **WIENER))
    monkeypatch.setattr(extension.Chains, "sample", lambda *_: signal.raise_signal(signal.SIGINT))
    with quiet(), pytest.warns(nigdm.Notice, match="Ctrl-C"):
        stopped = fit.extend(cores=1)
    np.testing.assert_array_equal(stopped.vectors(), fit.vectors())
    assert ("interrupted" in stopped.run, "interrupted" in fit.run) == (True, False)


def test_ctrl_c_in_a_retry_still_stops_a_study(spoiling):
    class InThisProcess(Executor):
        def submit(self, function, /, *arguments):
            (future := Future()).set_result(function(*arguments))
            return future

    spoiling(ctrl_c_in(2, sticky))
    model = model_of(st=0, **WIENER)
    with quiet(), pytest.raises(KeyboardInterrupt):
        nigdm.recover(model, replicates=2, draws="auto", executor=InThisProcess(), random_seed=1)


def test_the_command_saves_the_run_that_ctrl_c_left(spoiling, monkeypatch, tmp_path):
    spoiling(ctrl_c_in(2, sticky))
    monkeypatch.setattr("nigdm_pymc.report.page.write_report", lambda *_, **__: None)
    flags = "--fix sv=0 --fix sn=0 --fix st=0 --cores 1 --seed 1 --out"
    with pytest.raises(SystemExit, match="3"):
        main(["fit", str(ROOT / "data/between.csv"), *flags.split(), str(tmp_path)])
    assert not nigdm.load(tmp_path).diagnose().ok
