"""Every example of the manual runs, and so does every notebook, at a reduced size."""

import html
import json
import re
import shutil
import subprocess
import sys

import matplotlib.pyplot as plt
import pytest
import typer
from helpers import ROOT, study_module

import nigdm_pymc as nigdm
from nigdm_pymc.cli.app import main, make_app
from nigdm_pymc.support import limits

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "data/README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
MANUALS = study_module("released_manuals")  # which reads examples as these tests must
COMMANDS = typer.main.get_command(make_app()).commands
# The members that a release has made public
MEMBERS = {
    "Model": "fit optimize simulate predict log_likelihood update pymc_model beliefs",
    "LearningModel": "beliefs",
    "PiecewiseModel": "stages_of",
    "Fit": (
        "summary parameters parameter_draws population subjects correlations correlate draws "
        "contrast hypothesis marginal_likelihood diagnose extend predict trial_estimates "
        "add_log_likelihood add_predictions add_prior save run"
    ),
}
PUBLIC_NAMES = [
    *(name for name in nigdm.__all__ if name != "theory"),
    *(f"theory.{name}" for name in nigdm.theory.__all__),
    *(f"{owner}.{name}" for owner, names in MEMBERS.items() for name in names.split()),
]

pytestmark = [
    pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice"),
    pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning"),
]


def name_of(path):
    return path.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def prose_of(path):
    """The Markdown of a page or a notebook, without its blocks of code."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        cells = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "markdown"]
        text = "\n".join("".join(cell["source"]) for cell in cells)
    return MANUALS.BLOCK.sub("", text)


def anchors_of(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    plt.close("all")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The text of each page and style sheet of the built site."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    paths = [*folder.rglob("*.html"), *folder.rglob("*.css")]
    return {x.relative_to(folder).as_posix(): x.read_text(encoding="utf-8") for x in paths}


@pytest.mark.manual
@pytest.mark.usefixtures("scratch")
@pytest.mark.parametrize("page", [p for p in PAGES if any(MANUALS.examples_in(p))], ids=name_of)
def test_the_examples_run(page):
    namespace = {"__name__": "__main__"}
    for example in MANUALS.examples_in(page):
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


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []


def test_the_reference_lists_every_public_name_and_command():
    text = "".join(map(prose_of, ROOT.glob("docs/reference/*.md")))
    assert all(getattr(nigdm, name) for name in nigdm.__all__)
    assert [name for name in PUBLIC_NAMES if f"`{name}`" not in text] == []
    assert [name for name in COMMANDS if not re.search(rf"`nigdm {name}\b", text)] == []


def test_the_page_of_limits_has_every_entry_of_the_table_with_its_number():
    text = prose_of(ROOT / "docs/reference/limits.md")
    marked = re.findall(r"([\d,.]+)(?: ([MG]B))? <!-- ([A-Z_0-9]+) -->", text)
    units = {"": 1, "MB": 10**6, "GB": 10**9}
    shown = {name: float(number.replace(",", "")) * units[unit] for number, unit, name in marked}
    table = {name: x.most for name, x in vars(limits).items() if isinstance(x, limits.Limit)}
    assert shown == table


def test_the_site_has_the_docstring_of_every_public_name(site):
    reference = "".join(text for name, text in site.items() if name.startswith("reference/"))
    entries = re.findall(
        r'<h3 id="nigdm_pymc\.([\w.]+)"(.*?)<div class="doc doc-contents[^>]*>\s*(<p>)?',
        reference,
        re.DOTALL,
    )
    described = {
        name for name, heading, paragraph in entries if paragraph and f"nigdm.{name}" in heading
    }
    assert [name for name in PUBLIC_NAMES if name not in described] == []


def test_the_site_has_every_flag(site):
    page = html.unescape(site["reference/command-line.html"])
    for name, command in COMMANDS.items():
        section = page.split(f'<h3 id="nigdm-{name}"')[1].split("<h3")[0]
        flags = [flag for one in command.params for flag in one.opts if flag.startswith("--")]
        assert flags
        assert [flag for flag in flags if not re.search(rf"{flag}(?![\w-])", section)] == []


def test_the_site_loads_nothing_from_another_host(site):
    elsewhere = r"""["']?(?:https?:)?//"""
    loaded = re.compile(rf"(?:\bsrc=|<link[^>]*href=|url\(|@import\s*){elsewhere}")
    assert "index.html" in site
    assert [name for name, text in site.items() if loaded.search(text)] == []
