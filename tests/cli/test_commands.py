import io
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from designs import model_of

import nigdm_pymc as nigdm
from nigdm_pymc.models.base import BaseModel
from nigdm_pymc.report import page
from nigdm_pymc.specification.build import record_of

SMALL = 'data/hierarchical.csv --query "subject == 1"'
WIENER = "--fix sv=0 --fix sn=0 --fix lapse=0"
SHORT = "--draws 60 --tune 100 --chains 2 --seed 1"
BANDIT = (
    'data/bandit.csv --query "subject == 1" --block block --trial trial --options upper '
    "--options lower --rewards reward_upper --rewards reward_lower"
)


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(page, "write_report", lambda fit, path, hypotheses: None)


def test_a_fit_prints_its_estimates_and_writes_its_files(nigdm_command):
    table = pd.read_csv("data/hierarchical.csv").query("subject == 1")
    table = table.assign(rt=table["rt"] * 1000).replace({"easy": "=1+1", "hard": "<script>"})
    table.to_csv("mine.csv", sep=";", decimal=",", index=False)
    status, out, err = nigdm_command(f"fit mine.csv --v condition {WIENER} --seed 1 --cores 1")
    assert (status, "Converged" in out, "milliseconds" in err, "Notice" in out) == (0, 1, 1, 0)
    saved = pd.read_csv("results/summary.csv", index_col="name")["mean"]
    pd.testing.assert_series_equal(saved, nigdm.load("results").summary()["mean"])
    assert set(pd.read_csv("results/parameters.csv")["condition"]) == {"'=1+1", "<script>"}
    assert "<script>" not in Path("results/report.html").read_text(encoding="utf-8")


@pytest.mark.usefixtures("no_report")
def test_unconverged_results_are_written_and_compared_but_never_overwritten(nigdm_command):
    for name, formula in {"results": "condition", "results-2": "1"}.items():
        status, out, _ = nigdm_command(f"fit {SMALL} --v {formula} {WIENER} {SHORT}")
        assert (status, "do not trust" in out, Path(name, "fit.nc").exists()) == (3, True, True)
    status, _, err = nigdm_command(f"fit {SMALL} --out results")
    assert (status, "--overwrite" in err) == (2, True)
    assert nigdm_command("compare results-2 results/fit.nc --out loo.csv").status == 3
    assert pd.read_csv("loo.csv").iloc[:, 0].tolist() == ["results", "results-2"]


def test_a_failure_in_the_report_keeps_the_fit(nigdm_command, monkeypatch):
    monkeypatch.setattr(page, "write_report", lambda fit, path, hypotheses: 1 / 0)
    status, _, err = nigdm_command(f"fit {SMALL} {WIENER} {SHORT}")
    assert (status, "the fit is saved" in err) == (1, True)
    assert len(nigdm.load("results").model.trials) == 200


@pytest.mark.usefixtures("no_report")
def test_every_flag_of_the_model_reaches_it(nigdm_command):
    nigdm_command(
        f"fit {SMALL} --v '(1|condition)' --z 1 --fix sv=0.5 --fix sn=0 --deadline 2 {SHORT} "
        "--stimulus condition=easy --rt-range 0.2 3 --lapse-max 5 --prior 'a=Gamma(4, 2)' "
        "--link t=softplus --centred v_condition --target-accept 0.7"
    )
    fit = nigdm.load("results")
    expected = nigdm.Model(
        fit.model.trials,
        v="(1|condition)",
        z="1",
        sv=0.5,
        sn=0,
        deadline=2,
        lapse_max=5,
        stimulus=("condition", "easy"),
        rt_range=(0.2, 3),
        priors={"a": "Gamma(4, 2)"},
        links={"t": "softplus"},
        centred=True,
    )
    assert record_of(fit.model.spec) == record_of(expected.spec)
    assert [fit.run[k] for k in ("draws", "tune", "chains", "target_accept")] == [60, 100, 2, 0.7]


def test_maximum_likelihood_for_each_level(nigdm_command):
    assert nigdm_command(f"fit {SMALL} {WIENER} --method ml --by condition --seed 1").status == 0
    drifts = pd.read_csv("results/estimates.csv").query("parameter == 'v'")["estimate"]
    assert drifts.iloc[0] > drifts.iloc[1] > 0


@pytest.mark.usefixtures("no_report")
def test_a_learning_model(nigdm_command):
    line = f"fit {BANDIT} --learner delta --learning-rate-loss 1 --fix lapse=0 {SHORT}"
    assert nigdm_command(line).status == 3
    assert "learning_rate_loss" in nigdm.load("results").summary().index


@pytest.mark.usefixtures("no_report")
def test_a_written_rule(nigdm_command):
    task = "fit data/arms.csv --response key --choices d,f,j,k --query 'subject == 1' --rewards won"
    rule = "--update 'Q=Q + 0.3 * seen * (reward - Q)' --block block --trial trial"
    model = f"--v '1 + w * Q' --define w=1 --prior 'w=Normal(0, 3)' --fix st=0 {SHORT}"
    assert "needs --initial too" in nigdm_command(f"{task} {rule} {model}").err
    nigdm_command(f"{task} {rule} --initial Q=0.5 {model}")
    assert "Q starts at 0.5, and becomes Q + 0.3" in str(nigdm.load("results").model)


@pytest.mark.usefixtures("no_report")
def test_a_test_phase_has_empty_rewards(nigdm_command, tmp_path):
    trials = pd.read_csv("data/bandit.csv")
    trials.loc[trials["trial"] > 50, ["reward_upper", "reward_lower"]] = None
    trials.to_csv(tmp_path / "phases.csv", index=False)
    columns = BANDIT.removeprefix("data/bandit.csv")
    result = nigdm_command(f"fit '{tmp_path / 'phases.csv'}' {columns} --learner delta {SHORT}")
    assert "no reward on 20 trials" in " ".join(result.err.split())
    assert len(nigdm.load("results").model.trials) == 120


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data/absent.csv", "no file data/absent.csv"),
        (f"fit {SMALL} --rt time", "--rt"),
        (f"fit {SMALL} --v conditon", "Did you mean 'condition'"),
        (f"fit {SMALL} --v 'condition + 1|subject'", "brackets"),
        (f"fit {SMALL} --z 0.5", "--fix z=0.5"),
        (f"fit {SMALL} --fix z=1.5", "below 1"),
        (f"fit {SMALL} --fix z", "NAME=VALUE"),
        (f"fit {SMALL} --fix z=half", "takes a number"),
        (f"fit {SMALL} --fix zz=0.5", "no parameter 'zz'"),
        (f"fit {SMALL} --z 1 --fix z=0.5", "Keep one"),
        (f"fit {SMALL} --by subject", "--method map or ml"),
        (f"fit {SMALL} --method ml --draws 20", "does not sample"),
        (f"fit {SMALL} --out data/truth.json/below", "Cannot write"),
        (f"fit {SMALL} --gain 1", "--learner"),
        (f"fit {BANDIT}", "--trial needs --learner"),
        (f"fit {SMALL} --learner nig", "--trial and --rewards"),
        (f"fit {BANDIT} --learner nig --v 1", "no parameter 'v'"),
        (f"fit {BANDIT} --learner nig --no-go lower", "takes no --no-go"),
        ("simulate --v 1 --a -1 --t 0.3", "above 0"),
        ("report data/truth.json", "not a saved fit"),
        ("compare results", "at least two"),
        (f"recover {SMALL} --workers 1 --scheduler tcp://127.0.0.1:1", "not both"),
        (f"recover {SMALL} --value drift=1", "drift"),
        (f"recover {SMALL} --from-estimates", "needs a saved fit"),
        (f"recover {SMALL} --out data", "holds other files"),
        ("recover fit.nc --v condition", "Leave out their flags"),
    ],
)
def test_bad_input_gets_one_message_before_any_sampling(nigdm_command, monkeypatch, line, message):
    monkeypatch.setattr(BaseModel, "fit", lambda *_, **__: pytest.fail("sampling began"))
    status, out, err = nigdm_command(line)
    assert (status, out, err.count("Error:")) == (2, "", 1)
    assert message in err


def test_simulate_gives_what_the_function_gives(nigdm_command):
    out = nigdm_command("simulate --v 1 --a 1.5 --t 0.3 --sn 0.4 --n 50 --seed 3").out
    expected = nigdm.simulate(50, v=1, a=1.5, t=0.3, sn=0.4, random_seed=3)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected)


@pytest.mark.usefixtures("no_report")
def test_recover_from_saved_fits(nigdm_command, monkeypatch):
    # A worker's imports take longer than the study. test_executors starts real ones.
    monkeypatch.setattr("nigdm_pymc.studies.executors.LocalWorkers", ThreadPoolExecutor)
    for name, formula in {"drift": "--v condition", "caution": "--a condition"}.items():
        trials = 'data/hierarchical.csv --query "subject <= 6"'  # enough to tell the two apart
        nigdm_command(f"fit {trials} {formula} {WIENER} {SHORT} --out {name}")
    line = f"recover drift caution --from-estimates --replicates 2 --workers 1 {SHORT} --out study"
    status, out, _ = nigdm_command(line)
    assert (status, "did not converge" in out) == (3, True)
    truths = pd.read_csv("study/estimates.csv").query("model == 'drift' and replicate == 1")
    assert truths["truth"].tolist() == pytest.approx(nigdm.load("drift").summary()["mean"].tolist())
    assert pd.read_csv("study/confusion.csv").set_index("model").loc["drift", "drift"] == 1
    assert json.loads(Path("study/study.json").read_bytes())["seed"] == 1
    assert Path("study/confusion.png").exists()


def test_help_imports_nothing_heavy():
    code = "import sys, nigdm_pymc.cli.app; print({'numpy', 'pymc', 'arviz'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGINT to send")
@pytest.mark.usefixtures("nigdm_command")
@pytest.mark.parametrize("sampler", ["walnuts", "nutpie"])
def test_ctrl_c_while_sampling_leaves_no_file(sampler):
    code = (
        "import nutpie, nigdm_pymc.cli.app as app\n"
        "from nigdm_pymc.inference.chains import Chains\n"
        "real, own = nutpie.sample, Chains._sample\n"
        "nutpie.sample = lambda *a, **k: (real(*a, **k), print('SAMPLING', flush=True))[0]\n"
        "Chains._sample = lambda *a: (print('SAMPLING', flush=True), own(*a))[1]\n"
        "flags = ['--draws', '500000', '--cores', '1', '--sampler']\n"
        f"app.main(['fit', 'data/between.csv', *flags, '{sampler}'])"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        assert "SAMPLING\n" in process.stdout
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in err) == (130, False)
    assert list(Path("results").iterdir()) == []


def test_a_fit_goes_to_tables_hypotheses_and_bayes_factors(nigdm_command):
    fit = f'fit data/hierarchical.csv --query "subject <= 3" --subject subject {WIENER} {SHORT}'
    asked = '--hypothesis "-v_condition[hard] > 0" --hypothesis "v_condition[hard] = 0"'
    status, out, err = nigdm_command(f"{fit} {asked} --out typo")
    assert (status, out, "not a row of summary" in err, Path("typo").exists()) == (2, "", 1, 0)
    assert "--hypothesis needs draws" in nigdm_command(f"fit {SMALL} --method ml {asked}").err
    _, out, err = nigdm_command(f"{fit} --v 'condition + (1|subject)' {asked}")
    saved, page_text = (
        nigdm.load("results"),
        Path("results/report.html").read_text(encoding="utf-8"),
    )
    for name in ("population", "subjects"):
        pd.testing.assert_frame_equal(pd.read_csv(f"results/{name}.csv"), getattr(saved, name)())
    tested = pd.read_csv("results/hypotheses.csv")
    assert tested["hypothesis"].tolist() == ["'-v_condition[hard] > 0", "v_condition[hard] = 0"]
    assert "at least" in out
    assert err.count("rests on the default prior") == 1
    sd = saved.population().query("parameter == 'a' and statistic == 'sd'")["upper"].iloc[0]
    for text in ("-v_condition[hard] &gt; 0", "default prior", "v[condition=hard]", f"{sd:.3f}"):
        assert text in page_text
    out = nigdm_command('report results --hypothesis "v_sd_subject < 1" --out other.html').out
    assert "v_sd_subject < 1" in out
    assert "v_sd_subject &lt; 1" in Path("other.html").read_text(encoding="utf-8")

    saved.save("full.nc")
    nigdm_command(f"fit data/hierarchical.csv --query 'subject <= 3' {WIENER} {SHORT} --overwrite")
    assert not {"hypotheses.csv", "subjects.csv"} & {
        path.name for path in Path("results").iterdir()
    }
    assert nigdm_command("compare results full.nc --method evidence --out bf.csv").status == 3
    table = pd.read_csv("bf.csv")
    assert (table["name"].tolist(), table["probability"][0] > 0.99) == (["full", "results"], True)


@pytest.mark.usefixtures("no_report")
def test_defined_parameters_are_estimated_or_fixed(nigdm_command):
    flags = """--v "k + g * (condition == 'easy')" --define k=1 --define g=0.5 --link k=log"""
    outcome = nigdm_command(f'fit {SMALL} {flags} --prior "k=LogNormal(0, 1)" {WIENER} {SHORT}')
    fit = nigdm.load("results")
    assert (outcome.status, list(fit.summary().index)) == (3, ["k", "a", "t"])
    assert fit.model.fixed["g"] == 0.5
    status, _, err = nigdm_command(f"fit {SMALL} {flags}")
    assert (status, "--prior" in err) == (2, True)


@pytest.fixture
def untidy(nigdm_command):
    """400 trials, of which 20 are unanswered."""
    trials = nigdm.simulate(400, v=1, a=1.6, t=0.4, random_seed=1)[["rt", "response"]]
    trials.loc[::20] = float("nan")
    trials.to_csv("untidy.csv", index_label="trial")
    return trials


def model_from(nigdm_command, options):
    outcome = nigdm_command(f"fit untidy.csv --fix sv=0 --fix sn=0 {SHORT} {options}")
    assert outcome.status in (0, 3), outcome.err
    return nigdm.load("results").model


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    ("options", "given", "estimated", "kept"),
    [
        ("", {}, ["omission"], 400),
        ("--fix omission=0", {"omission": 0}, [], 380),
        ("--fix omission=0.05", {"omission": 0.05}, [], 400),
        ("--omission 1 --deadline 2", {"omission": "1", "deadline": 2}, ["omission"], 400),
        ("--fast-guess 1", {"fast_guess": "1"}, ["omission", "fast_guess", "guess_time"], 400),
    ],
)
def test_the_flags_of_contaminants(nigdm_command, untidy, options, given, estimated, kept):
    model = model_from(nigdm_command, options)
    assert model.coefficients.labels == ["v", "a", "t", "lapse", *estimated]
    assert len(model.trials) == kept
    assert str(model) == str(model_of(untidy, sv=0, sn=0, **given))


@pytest.mark.usefixtures("no_report")
def test_a_query_on_the_time_is_a_cut_off_of_the_model(nigdm_command, untidy):
    model = model_from(nigdm_command, "--query 'rt > 0.55 and rt < 1.5'")
    assert (model.task.rt_range, model.task.censored_at) == ((0.55, 1.5), 1.5)
    assert len(model.trials) == 400 - (untidy["rt"] <= 0.55).sum()
    assert model.trials["rt"].count() == untidy["rt"].between(0.55, 1.5).sum()
