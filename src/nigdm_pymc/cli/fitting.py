"""`nigdm fit`."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..support.errors import ConvergenceWarning, InputError, notify
from ..support.files import csv_text
from ..support.interrupts import postponed, postponed_after_sampling
from .folders import claimed, keep
from .modelling import Modelling, build_model
from .options import Folder, Hypotheses, Overwrite, Reading, Sampling, Seed, flag
from .outputs import REPORT, Outputs
from .results import print_hypotheses
from .terminal import NO_REPORT, NOT_CONVERGED, rare_collections, say

if TYPE_CHECKING:
    import pandas as pd

    from ..inference.optimum import Optimum
    from ..models.base import BaseModel
    from ..results.fit import Fit

_FIT = "fit.nc"
_SUMMARY = "summary.csv"
_PARAMETERS = "parameters.csv"
_OF_SUBJECTS = ("population.csv", "subjects.csv")
_OF_HYPOTHESES = "hypotheses.csv"
_OPTIMISED = ("estimates.csv", "fits.csv")


@rare_collections()
def fit(
    reading: Reading,
    formulas: Any,
    modelling: Modelling,
    own: Any,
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
    value of z, and --fix z=0.4 fixes it. The model prints itself first, and so shows which
    parameters it estimates by default.
    """
    from ..trials.sources import files_read

    if by is not None and method == "nuts":
        raise InputError("--by goes with --method map or ml. To pool participants, use --subject.")
    if method != "nuts" and _has_sampler_flags(sampling):
        raise InputError(
            f"--method {method} does not sample. Leave out the sampler's flags, such as --draws, "
            "--chains and --cores."
        )
    if hypothesis and method != "nuts":
        raise InputError(
            f"--hypothesis needs draws, and --method {method} has none. Leave one out."
        )
    model = build_model(reading.read(), formulas, modelling, own)
    if hypothesis:  # a mistyped name must not wait for the sampler
        from ..results.hypotheses import parse_hypotheses

        parse_hypotheses(hypothesis, model.spec)
    inputs = files_read(reading.files)
    with claimed(out, overwrite) as folder:
        outputs = Outputs(folder, "fit" if method == "nuts" else "optimum", overwrite, inputs)
        if method == "nuts":
            _require_names(outputs, model, hypothesis)
            print(model, end="\n\n", flush=True)
            converged = _sample(model, sampling, hypothesis, seed, outputs)
        else:
            outputs.require(_OPTIMISED)
            print(model, end="\n\n", flush=True)
            optimum = model.optimize(prior=method == "map", by=by, random_seed=seed)
            converged = _write_optimum(optimum, outputs)
    say(f"Wrote {', '.join(outputs.written)} in {folder}")
    raise typer.Exit(0 if converged else NOT_CONVERGED)


def _has_sampler_flags(sampling: Sampling) -> bool:
    """Naming the default sampler, or hiding the progress bar, does not count."""
    if sampling.sampler not in ("auto", "nutpie"):
        return True
    return sampling != Sampling(sampler=sampling.sampler, progressbar=sampling.progressbar)


def _require_names(outputs: Outputs, model: "BaseModel", hypotheses: list[str] | None) -> None:
    from ..specification.people import has_subjects

    names = [_FIT, _SUMMARY, _PARAMETERS, REPORT]
    if has_subjects(model.spec):
        names += _OF_SUBJECTS
    if hypotheses:
        names.append(_OF_HYPOTHESES)
    outputs.require(names, others=[*_OF_SUBJECTS, _OF_HYPOTHESES])


def _write_optimum(optimum: "Optimum", outputs: Outputs) -> bool:
    with postponed():
        tables = zip(_OPTIMISED, (optimum.estimates, optimum.fits), strict=True)
        files = {name: csv_text(table).encode() for name, table in tables}
        keep("The estimates are", lambda place: place.write(files, afresh=True), outputs)
    print(optimum, flush=True)
    return optimum.converged


def _save(result: "Fit", outputs: Outputs) -> None:
    """An earlier fit's tables must not outlive it, and only this name makes a folder a fit."""
    from ..results.storage import saved_tree
    from ..support.netcdf import tree_content

    files = {_FIT: tree_content(saved_tree(result.spec, result.idata))}
    keep("The fit is", lambda place: place.write(files, afresh=True, renaming=False), outputs)


def _sample(
    model: "BaseModel",
    sampling: Sampling,
    hypotheses: list[str] | None,
    seed: int | None,
    outputs: Outputs,
) -> bool:
    """Fit, save and report. The result says whether the fit converged."""
    saved = False
    path = outputs.folder / _FIT
    try:
        with postponed_after_sampling(), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the verdict is printed below
            result = model.fit(**dataclasses.asdict(sampling), random_seed=seed)
            with postponed():
                _save(result, outputs)
                saved = True
        if result.run.get("interrupted"):  # the sampler took Ctrl-C, to hand over its finished run
            raise KeyboardInterrupt
        _report(result, hypotheses, outputs)
    except KeyboardInterrupt:
        if saved:
            say(f"The fit is saved in {path}. `nigdm report` writes its report.")
        raise
    except Exception as error:
        if not saved:
            raise
        say(f"Error: the fit is saved in {path}, but its report failed: {error}")
        raise typer.Exit(NO_REPORT) from None
    return result.diagnose().ok


def _write_table(table: "pd.DataFrame", name: str, outputs: Outputs) -> None:
    outputs.write({name: csv_text(table).encode()})


def _write_if_possible(table: Callable[[], "pd.DataFrame"], name: str, outputs: Outputs) -> bool:
    """A table that is refused must not cost the user the report."""
    try:
        found = table()
    except InputError as error:
        notify(f"{name} could not be made. {error}")
        return False
    _write_table(found, name, outputs)
    return True


def _report(result: "Fit", hypotheses: list[str] | None, outputs: Outputs) -> None:
    try:
        _write_table(result.summary(effects=True).reset_index(), _SUMMARY, outputs)
    finally:  # the terminal gets the estimates even if the disk does not, and the reverse
        print(result, flush=True)
    from ..report.page import write_report
    from ..specification.people import has_subjects

    _write_table(result.parameters(), _PARAMETERS, outputs)
    if has_subjects(result.spec):
        for name, table in zip(_OF_SUBJECTS, (result.population, result.subjects), strict=True):
            _write_if_possible(table, name, outputs)
    tested = False
    if hypotheses:
        table_of_tests = functools.partial(print_hypotheses, result, hypotheses)
        tested = _write_if_possible(table_of_tests, _OF_HYPOTHESES, outputs)
    path = outputs.place(REPORT)
    write_report(result, path, hypotheses=hypotheses if tested else None)
    outputs.record(path)
