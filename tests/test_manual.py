"""Every example of the manual runs, and so does every notebook, at a reduced size."""

import json
import re
import shlex
import shutil

import matplotlib.pyplot as plt
import pytest
from helpers import ROOT

import nigdm_pymc as nigdm
from nigdm_pymc.cli.app import main, make_app

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "data/README.md"]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)

pytestmark = [
    pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice"),
    pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning"),
]


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for skipped, language, text in blocks:
        if language == "python" and not skipped:
            yield text
        elif language == "sh" and not skipped:
            lines = (line.removeprefix("uv run ") for line in text.replace("\\\n", "").splitlines())
            yield from (shlex.split(x, comments=True)[1:] for x in lines if x.startswith("nigdm "))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    plt.close("all")


@pytest.mark.manual
@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.stem)
def test_the_examples_run(page):
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), namespace)
            continue
        with pytest.raises(SystemExit) as ending:
            main(example)
        # The manual's short runs need not converge, but the README's fit must.
        assert ending.value.code in ((0,) if page.stem == "README" else (0, 3)), example


@pytest.mark.manual
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda p: p.stem)
def test_the_notebook_runs_and_is_stored_with_its_outputs(path, scratch, monkeypatch):
    monkeypatch.setenv("NIGDM_QUICK", "1")
    monkeypatch.chdir(scratch / "notebooks")
    if (public := ROOT.parent / "shared/data").exists():
        monkeypatch.setenv("NIGDM_DATA_DIR", str(public))
    cells = [c for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(output["output_type"] == "error" for output in outputs)
    namespace = {"__name__": "__main__", "display": repr}
    for cell in cells:
        exec(compile("".join(cell["source"]), path.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name_and_command():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    commands = [f"nigdm {command.callback.__name__}" for command in make_app().registered_commands]
    assert all(getattr(nigdm, name) for name in nigdm.__all__)
    names = [*nigdm.__all__, *nigdm.theory.__all__, *commands]
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []
