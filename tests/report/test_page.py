import io
from html.parser import HTMLParser

import pandas as pd
import pytest
from results.fitting import experiment, fitted, of_task, quietly, slow_errors

import nigdm_pymc as nigdm
from nigdm_pymc.report import page
from nigdm_pymc.report.methods import methods
from nigdm_pymc.report.page import write_report
from nigdm_pymc.report.style import as_png, panels
from nigdm_pymc.results.predictive import check_predictions
from nigdm_pymc.support.files import csv_text

SCRIPT = "<script>alert(1)</script>"


class Page(HTMLParser):
    def __init__(self, fit, folder):
        super().__init__()
        self.tags, self.text = [], ""
        write_report(fit, folder / "report.html")
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attrs[attribute] for _, attrs in self.tags if attribute in attrs]


@pytest.fixture(scope="module")
def hostile():
    trials = experiment(300, subjects=3, levels=(SCRIPT, "=1+1"))
    trials["subject"] = trials["subject"].map({0: "all", 1: '"><img src=x>', 2: "@SUM(A1)"})
    trials["response"] = trials["response"].map({1: "<b>yes", -1: "{{ 7*7 }}"})
    return fitted(quietly(nigdm.read_trials, trials, upper="<b>yes"), subject="subject")


def test_the_page_stands_alone_and_labels_stay_text(hostile, tmp_path):
    report = Page(hostile, tmp_path)
    assert not {"script", "b", "link", "iframe"} & {tag for tag, _ in report.tags}
    assert all(label in report.text for label in (SCRIPT, "=1+1", "<b>yes", "{{ 7*7 }}"))
    assert [x[:27] for x in report.values("src")] == ["data:image/png;base64,iVBOR"] * 8
    sections = ["verdict", "data", "model", "priors", "estimates", "correlations"]
    sections += ["checks", "run", "methods"]
    assert report.values("id") == sections
    assert {*report.values("href")} <= {f"#{name}" for name in sections}
    assert hostile.diagnose().headline in report.text
    assert f"{hostile.summary().loc['t_Intercept', 'sd']:.3f}" in report.text
    assert "the seed 1." in report.text
    assert f"nigdm-pymc {nigdm.__version__}" in report.text


def test_labels_stay_text_in_a_saved_check(hostile, tmp_path):
    (tmp_path / "check.csv").write_bytes(csv_text(check_predictions(hostile, draws=40)).encode())
    table = pd.read_csv(tmp_path / "check.csv")
    assert {*table["condition"]} == {SCRIPT, "'=1+1"}
    assert {"all_2", "all", "'@SUM(A1)"} < {*table["subject"]}


def test_the_verdict_counts_the_misfits(tmp_path):
    count = check_predictions(slow_errors(0))["misfit"].sum()
    assert f"The model misses {count} of 24 statistics" in Page(slow_errors(0), tmp_path).text


def test_a_short_go_no_go_fit_gets_what_can_be_made(tmp_path):
    fit = of_task("no_go")
    report = Page(nigdm.Fit(fit.model, fit.idata.isel(draw=slice(20))), tmp_path)
    for text in ("Not converged", "check of the priors could not be made", "2 chains of 20 draws"):
        assert text in report.text
    assert len(report.values("src")) == 5


def test_an_earlier_report_survives_a_refusal_and_a_failure(tmp_path, monkeypatch):
    fit, path = of_task("deadline"), tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(nigdm.InputError, match="overwrite=True"):
        write_report(fit, path)
    monkeypatch.setattr(page, "_render", lambda *_: "half of a page \ud800")
    with pytest.raises(UnicodeEncodeError):
        write_report(fit, path, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
    monkeypatch.setattr(page, "_render", lambda *_: "later")
    write_report(fit, path, overwrite=True)
    assert path.read_text() == "later"


STATEMENTS = {
    "subjects": "600 trials from 3 participants",
    "deadline": "censored at 1 s",
    "no_go": "no go response by 2 s",
    "rt_range": "Only times from 0.45 s upwards",
    "truncated": "from 0.45 s to 1.5 s",
    "stimulus": "the upper one when side was 'right'",
}


@pytest.mark.parametrize("task", STATEMENTS)
def test_methods_state_what_is_true_of_this_fit_and_of_no_other(task):
    text = methods(of_task(task), of_task(task).diagnose())
    assert [name for name, statement in STATEMENTS.items() if statement in text] == [task]
    assert "the Wiener diffusion model" in text
    assert "guess" not in text
    assert ("censored at 1.5 s" in text) == (task == "rt_range")


def test_methods_name_the_model():
    full = fitted(experiment(100), chains=1, sv="1", sn="1", lapse="1", lapse_max=6)
    text = methods(full, full.diagnose())
    assert "Normal-Inverse-Gamma" in text
    assert "between 0 and 6 s" in text
    assert "R-hat" not in text
    assert "did not meet" in text
    assert "Ratcliff" in methods(slow_errors("1"), slow_errors("1").diagnose())


@pytest.mark.parametrize("label", ["", "a label"])
def test_a_picture_is_what_savefig_would_give(label):
    def figure():
        made, grid = panels(4)
        for k, axes in enumerate(grid):
            axes.plot([0, 10**k], [1, -(10**k)])
            axes.set(title=f"panel {k}", xlabel=label, ylabel=label)
        return made

    figure().savefig(expected := io.BytesIO(), dpi=70, metadata={"Software": None})
    assert as_png(figure(), 70) == expected.getvalue()
