"""`nigdm fit`."""

import dataclasses
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..errors import ConvergenceWarning, InputError
from ..files import prepare_folder, write_csv
from .modelling import Formulas, Learning, Modelling, build_model
from .options import (
    Folder,
    Overwrite,
    Reading,
    Sampling,
    Seed,
    flag,
    free_folder,
    with_groups,
)
from .status import NO_REPORT, NOT_CONVERGED

if TYPE_CHECKING:
    from ..models.base import BaseModel

_SAMPLED = ("fit.nc", "summary.csv", "parameters.csv", "report.html")
_OPTIMISED = ("estimates.csv", "fits.csv")


@with_groups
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
    seed: Seed = None,
    out: Folder = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit a model, print its estimates and verdict, and write the results.

    A parameter's flag takes a formula, such as --v "stim + (stim|subject)". --z 1 estimates one
    value of z, and --fix z=0.4 fixes it. By default v, a, t, sv, sn and lapse are estimated.
    """
    if by is not None and method == "nuts":
        raise InputError("--by goes with --method map or ml. To pool participants, use --subject.")
    if sampling != Sampling(progressbar=sampling.progressbar) and method != "nuts":
        raise InputError(f"--method {method} does not sample. Leave out the sampler's flags.")
    model = build_model(reading.read(), formulas, modelling, learning)
    names = _SAMPLED if method == "nuts" else _OPTIMISED
    folder = prepare_folder(free_folder(out, overwrite), names, overwrite)
    print(model, end="\n\n", flush=True)
    if method == "nuts":
        converged = _sample(model, sampling, seed, folder)
    else:
        optimum = model.optimize(prior=method == "map", by=by, random_seed=seed)
        for name, table in zip(names, (optimum.estimates, optimum.fits), strict=True):
            write_csv(table, folder / name)
        print(optimum)
        converged = optimum.converged
    print(f"Wrote {', '.join(names)} in {folder}", file=sys.stderr)
    raise typer.Exit(0 if converged else NOT_CONVERGED)


def _sample(model: "BaseModel", sampling: Sampling, seed: int | None, folder: Path) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the verdict is printed below
        result = model.fit(**dataclasses.asdict(sampling), random_seed=seed)
    result.save(folder / "fit.nc", overwrite=True)
    for name in _SAMPLED[1:]:  # those of an earlier fit must not outlive it
        (folder / name).unlink(missing_ok=True)
    write_csv(result.summary(effects=True).reset_index(), folder / "summary.csv")
    print(result, flush=True)
    try:
        from ..report.page import write_report

        write_csv(result.parameters(), folder / "parameters.csv")
        write_report(result, folder / "report.html")
    except Exception as error:
        print(
            f"Error: the fit is saved in {folder / 'fit.nc'}, but its report failed: {error}",
            file=sys.stderr,
        )
        raise typer.Exit(NO_REPORT) from None
    return result.diagnose().ok
