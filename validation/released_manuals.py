"""Does every example of the releases' manuals still run, on today's package?

    python validation/released_manuals.py [COMMIT ...]

Each release's pages, notebooks and data come from the git history. The notebooks run at their
reduced size, and need NIGDM_DATA_DIR or a network for the public data. It takes some minutes.
"""

import contextlib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import traceback
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

RELEASES = ("87477d8", "c486753")
BLOCK = re.compile(r"^(<!-- not run -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FINISHED = (0, 3)  # the manuals' short runs need not converge

type Example = str | list[str]  # Python, or the arguments of `nigdm`


def examples_in(path: Path) -> Iterator[Example]:
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        yield from ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        return
    for is_skipped, language, block in BLOCK.findall(text):
        if language == "python" and not is_skipped:
            yield block
        elif language == "sh" and not is_skipped:
            for line in block.replace("\\\n", "").splitlines():
                if line.removeprefix("uv run ").startswith("nigdm "):
                    yield shlex.split(line.removeprefix("uv run "), comments=True)[1:]


def run(example: Example, namespace: dict[str, object]) -> None:
    from nigdm_pymc.cli.app import main

    if isinstance(example, str):
        exec(example, namespace)
        return
    try:
        main(example)
    except SystemExit as ending:
        if ending.code not in FINISHED:
            raise RuntimeError(f"nigdm {shlex.join(example)} ended with {ending.code}") from None


def failure_of(release: Path, page: Path) -> str:
    """The first error of a page's examples, or nothing."""
    import matplotlib.pyplot as plt

    warnings.simplefilter("ignore")
    namespace: dict[str, object] = {"__name__": "__main__", "display": repr}
    with tempfile.TemporaryDirectory() as name:
        shutil.copytree(release / "data", Path(name, "data"))
        Path(name, "notebooks").mkdir()
        folder = Path(name, "notebooks" if page.suffix == ".ipynb" else "")
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
            try:
                for example in examples_in(page):
                    run(example, namespace)
            except Exception:
                return traceback.format_exc(limit=-3)
            finally:
                plt.close("all")
    return ""


def pages_of(commit: str, folder: Path) -> list[Path]:
    archive = subprocess.check_output(["git", "archive", commit], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    pages = [*folder.glob("*.md"), *folder.glob("d*/*.md"), *folder.glob("notebooks/*.ipynb")]
    return [page for page in sorted(pages) if any(examples_in(page))]


def main(commits: list[str]) -> int:
    os.environ |= {"NIGDM_QUICK": "1", "MPLBACKEND": "agg", "OMP_NUM_THREADS": "1"}
    failed = 0
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor() as pool:
        for commit in commits:
            release = Path(name, commit)
            pages = pages_of(commit, release)
            failures = pool.map(failure_of, [release] * len(pages), pages)
            for page, failure in zip(pages, failures, strict=True):
                count = len([*examples_in(page)])
                print(f"{commit} {page.relative_to(release)}: {failure or f'{count} ran'}")
                failed += bool(failure)
    print(f"{failed} pages failed.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(RELEASES)))
