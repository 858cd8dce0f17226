import numpy as np
import pytest
import xarray as xr
from designs import WIENER, model_of, quick_fit, quiet

import nigdm_pymc as nigdm
from nigdm_pymc.inference import nuts, sampling
from nigdm_pymc.inference.retry import pooled
from nigdm_pymc.report.methods import methods

FULL = {"tune": 200, "cores": 1, "progressbar": False, "random_seed": 1}


@pytest.fixture
def spoiling(monkeypatch):
    """Pass each run of the real sampler through a function, and list the runs' options."""

    def install(spoil):
        calls, real, real_start = [], nuts.run_nuts, sampling.start_walnuts

        def run(initial, options):
            calls.append(options)
            return spoil(len(calls), *real(initial, options))

        def start(initial, chains, tune, target_accept, seed, *others):
            more = real_start(initial, chains, tune, target_accept, seed, *others)

            def spoiled(count):
                calls.append({"target_accept": target_accept, "seed": seed, "draws": count})
                return spoil(len(calls), *more(count))

            return spoiled

        monkeypatch.setattr(nuts, "run_nuts", run)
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
    statistics = xr.Dataset({"diverging": (("chain", "draw"), flags)}, {"draw": range(6)})
    first = np.arange(6.0).reshape(1, 6, 1)
    vectors, kept = pooled([(first, statistics), (first + 6, statistics)], 2)
    assert vectors.ravel().tolist() == [0, 2, 4, 6, 8, 10]
    assert np.flatnonzero(kept["diverging"]).tolist() == [1, 4]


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
    model = model_of(t=0.1, sv=0, lapse=0, priors={"sn": "Uniform(0.75, 0.9)"})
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
