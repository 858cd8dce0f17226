"""`nigdm report` and `nigdm compare`, which work on saved fits."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..support.errors import ConvergenceWarning, InputError
from ..support.files import csv_text
from .options import Hypotheses, Overwrite, flag
from .outputs import REPORT, Outputs
from .terminal import NOT_CONVERGED, say

if TYPE_CHECKING:
    import pandas as pd

    from ..results.fit import Fit


def print_hypotheses(fit: "Fit", hypotheses: list[str]) -> "pd.DataFrame":
    """Print the tests of the hypotheses, and give their table."""
    from ..results.hypothesis_table import for_reading

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the verdict is printed
        table = fit.hypothesis(hypotheses)
    shown = for_reading(table).to_string(index=False, float_format="{:.3f}".format)
    print(f"\n{shown}", flush=True)
    return table


def report(
    fit: Annotated[Path, typer.Argument(help="A saved fit, or the folder that holds fit.nc.")],
    out: Annotated[Path | None, flag("Default: report.html beside the fit.", "FILE")] = None,
    hypothesis: Hypotheses = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the HTML report of a saved fit."""
    from ..families.registry import load
    from ..models.loading import saved_file
    from ..report.page import report_content

    result = load(fit)
    source = saved_file(fit)
    path = out or source.with_name(REPORT)
    outputs = Outputs.of_file(path, "report", overwrite, [source])
    outputs.write({path.name: report_content(result, hypothesis)})
    verdict = result.diagnose()
    print(verdict, flush=True)
    if hypothesis:
        print_hypotheses(result, hypothesis)
    say(f"Wrote {outputs.folder / outputs.written[0]}")
    raise typer.Exit(0 if verdict.ok else NOT_CONVERGED)


def _short_name(path: Path) -> str:
    if path.name == "fit.nc":
        return path.resolve().parent.name
    return path.name.removesuffix(".nc")


def short_names(paths: list[Path]) -> list[str]:
    """A name for each saved fit: its file's or folder's, or its path if those are not distinct."""
    short = [_short_name(path) for path in paths]
    if all(short) and len(set(short)) == len(short):
        return short
    return [str(path) for path in paths]


def compare(
    fits: Annotated[
        list[Path], typer.Argument(help="Saved fits of the same trials, or their folders.")
    ],
    method: Annotated[
        Literal["loo", "evidence"], flag("Leave-one-out cross-validation, or Bayes factors.")
    ] = "loo",
    seed: Annotated[int, flag("With evidence: seed of the random numbers.")] = 0,
    out: Annotated[Path | None, flag("Also write the table as CSV.", "FILE")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rank saved fits by leave-one-out cross-validation, or by their marginal likelihoods."""
    from ..families.registry import load
    from ..models.loading import saved_file
    from ..results.comparison import compare as compare_fits

    distinct = {path.resolve() for path in fits}
    if len(fits) < 2 or len(distinct) < len(fits):
        raise InputError("Give at least two saved fits, each of them once.")
    outputs = Outputs.of_file(out, "comparison", overwrite, map(saved_file, fits)) if out else None
    loaded = dict(zip(short_names(fits), map(load, fits), strict=True))
    table = compare_fits(loaded, method=method, random_seed=seed)
    small = dict.fromkeys(("bayes_factor", "probability"), "{:.3g}".format)
    print(table.to_string(float_format="{:.2f}".format, formatters=small), flush=True)
    if out and outputs:
        outputs.write({out.name: csv_text(table.reset_index()).encode()})
    raise typer.Exit(0 if all(fit.diagnose().ok for fit in loaded.values()) else NOT_CONVERGED)
