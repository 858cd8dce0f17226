"""`nigdm fit`."""

import dataclasses
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..errors import ConvergenceWarning, InputError, notify
from ..system.files import csv_text, prepare_folder, write_csv, write_files
from ..system.garbage import rare_collections
from ..system.interrupts import postponed, postponed_after_sampling
from .folders import claimed, keep
from .modelling import Formulas, Learning, Modelling, build_model
from .options import Folder, Hypotheses, Overwrite, Reading, Sampling, Seed, flag, with_groups
from .results import print_hypotheses
from .terminal import NO_REPORT, NOT_CONVERGED, say

if TYPE_CHECKING:
    import pandas as pd

    from ..inference.optimum import Optimum
    from ..models.base import BaseModel
    from ..results.fit import Fit

_OF_SUBJECTS, _OF_HYPOTHESES = ("population.csv", "subjects.csv"), "hypotheses.csv"
_SAMPLED = ("fit.nc", "summary.csv", "parameters.csv", *_OF_SUBJECTS, _OF_HYPOTHESES, "report.html")
_OPTIMISED = ("estimates.csv", "fits.csv")


@with_groups
@rare_collections()
def fit(
    reading: Reading,
    formulas: Formulas,
    modelling: Modelling,
    learning: Learning,
    sampling: Sampling,
    method: Annotated[
        Literal["nuts", "map", "ml"],
        flag("Sample, or find the posterior mode or the maximum likelihood."),
    ] = "nuts",
    by: Annotated[str | None, flag("With map or ml: fit each level alone.", "COLUMN")] = None,
    hypothesis: Hypotheses = None,
    seed: Seed = None,
    out: Folder = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model, print its estimates and verdict, and write the results.

    A parameter's flag takes a formula, such as --v "stim + (stim|subject)". --z 1 estimates one
    value of z, and --fix z=0.4 fixes it. By default v, a, t, sv, sn and lapse are estimated.
    With --choices or --accumulators the model is a race, which estimates v, a, t and lapse.
    """
    if by is not None and method == "nuts":
        raise InputError("--by goes with --method map or ml. To pool participants, use --subject.")
    harmless = (Sampling(sampler=x, progressbar=sampling.progressbar) for x in ("auto", "nutpie"))
    if sampling not in harmless and method != "nuts":
        raise InputError(f"--method {method} does not sample. Leave out the sampler's flags.")
    if hypothesis and method != "nuts":
        raise InputError(
            f"--hypothesis needs draws, and --method {method} has none. Leave one out."
        )
    model = build_model(reading.read(), formulas, modelling, learning)
    if hypothesis:  # a mistyped name must not wait for the sampler
        from ..results.hypotheses.parsing import parse_hypotheses

        parse_hypotheses(hypothesis, model.spec)
    names = _SAMPLED if method == "nuts" else _OPTIMISED
    with claimed(out, overwrite) as folder:
        prepare_folder(folder, names, overwrite)
        print(model, end="\n\n", flush=True)
        if method == "nuts":
            converged = _sample(model, sampling, hypothesis, seed, folder, overwrite)
        else:
            optimum = model.optimize(prior=method == "map", by=by, random_seed=seed)
            converged = _write_optimum(optimum, folder, overwrite)
    say(f"Wrote {', '.join(name for name in names if (folder / name).exists())} in {folder}")
    raise typer.Exit(0 if converged else NOT_CONVERGED)


def _write_optimum(optimum: "Optimum", folder: Path, overwrite: bool) -> bool:
    with postponed():
        tables = zip(_OPTIMISED, (optimum.estimates, optimum.fits), strict=True)
        files = {name: csv_text(table).encode() for name, table in tables}
        keep("The estimates are", lambda place: write_files(place, files, overwrite), folder)
    print(optimum, flush=True)
    return optimum.converged


def _sample(
    model: "BaseModel",
    sampling: Sampling,
    hypotheses: list[str] | None,
    seed: int | None,
    folder: Path,
    overwrite: bool,
) -> bool:
    saved = False
    try:
        with postponed_after_sampling(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the verdict is printed below
            result = model.fit(**dataclasses.asdict(sampling), random_seed=seed)
            with postponed():
                keep(
                    "The fit is", lambda at: result.save(at / "fit.nc", overwrite=overwrite), folder
                )
                saved = True
                for name in _SAMPLED[1:]:  # those of an earlier fit must not outlive it
                    (folder / name).unlink(missing_ok=True)
        _report(result, hypotheses, folder)
    except KeyboardInterrupt:
        if saved:
            say(f"The fit is saved in {folder / 'fit.nc'}. `nigdm report` writes its report.")
        raise
    except Exception as error:
        if not saved:
            raise
        say(f"Error: the fit is saved in {folder / 'fit.nc'}, but its report failed: {error}")
        raise typer.Exit(NO_REPORT) from None
    return result.diagnose().ok


def _write_if_possible(table: Callable[[], "pd.DataFrame"], path: Path) -> None:
    """A table that is refused must not cost the user the report."""
    try:
        found = table()
    except InputError as error:
        return notify(f"{path.name} could not be made. {error}")
    return write_csv(found, path)


def _report(result: "Fit", hypotheses: list[str] | None, folder: Path) -> None:
    try:
        write_csv(result.summary(effects=True).reset_index(), folder / "summary.csv")
    finally:  # the terminal gets the estimates even if the disk does not, and the reverse
        print(result, flush=True)
    from ..report.page import write_report
    from ..specification.people import has_subjects

    write_csv(result.parameters(), folder / "parameters.csv")
    if has_subjects(result.spec):
        for name, table in zip(_OF_SUBJECTS, (result.population, result.subjects), strict=True):
            _write_if_possible(table, folder / name)
    if hypotheses:
        _write_if_possible(lambda: print_hypotheses(result, hypotheses), folder / _OF_HYPOTHESES)
    tested = hypotheses if (folder / _OF_HYPOTHESES).exists() else None
    write_report(result, folder / "report.html", hypotheses=tested)
