"""`nigdm simulate` and `nigdm equivalence`."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ..families.diffusion.parameters import PARAMETERS
from ..support.files import csv_text
from ..support.interrupts import postponed
from .folders import claimed, keep, png
from .options import Folder, Overwrite, Seed, flag
from .outputs import Outputs
from .terminal import NOT_CONVERGED, say


def _number(name: str) -> Any:
    return flag(f"{PARAMETERS[name].meaning.capitalize()}.", "NUMBER")


@dataclass(frozen=True)
class Process:
    """The flags of `nigdm simulate` that describe the process."""

    v: Annotated[float, _number("v")]
    a: Annotated[float, _number("a")]
    t: Annotated[float, _number("t")]
    z: Annotated[float, _number("z")] = 0.5
    sv: Annotated[float, _number("sv")] = 0.0
    sn: Annotated[float, _number("sn")] = 0.0
    sz: Annotated[float, _number("sz")] = 0.0
    st: Annotated[float, _number("st")] = 0.0
    collapse: Annotated[float, _number("collapse")] = 0.0
    lapse: Annotated[float, _number("lapse")] = 0.0
    lapse_max: Annotated[float | None, _number("lapse_max")] = None
    deadline: Annotated[float, _number("deadline")] = math.inf
    sampling: Annotated[
        Literal["between", "conditioned", "independent"], flag("When drift and noise are drawn.")
    ] = "between"
    dt: Annotated[float | None, flag("Step in seconds. Default: exact, with no grid.")] = None
    max_time: Annotated[float | None, flag("On a grid, when a decision is given up.")] = None


def simulate(
    process: Process,
    n: Annotated[int, flag("Number of trials.")] = 1000,
    seed: Seed = None,
    out: Annotated[Path | None, flag("CSV file. Default: standard output.", "FILE")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate trials, as CSV. Here each parameter's flag takes a number."""
    from ..families.diffusion.simulate import simulate as simulate_trials

    outputs = Outputs.of_file(out, "simulation", overwrite) if out else None
    given = {name: x for name, x in dataclasses.asdict(process).items() if x is not None}
    trials = simulate_trials(n, random_seed=seed, **given)
    if out and outputs:
        outputs.write({out.name: csv_text(trials).encode()})
    else:
        print(csv_text(trials), end="", flush=True)


@dataclass(frozen=True)
class Experiment:
    """The flags of `nigdm equivalence` that describe the experiment."""

    mu: Annotated[float, _number("mu")] = 1.0
    kappa: Annotated[float, _number("kappa")] = 1.0
    alpha: Annotated[float, _number("alpha")] = 4.0
    beta: Annotated[float, _number("beta")] = 4.0
    a: Annotated[float, _number("a")] = 1.5
    z: Annotated[float, _number("z")] = 0.5
    dt: Annotated[float, flag("Step in seconds.")] = 0.001
    n: Annotated[int, flag("Trials simulated by each scheme.")] = 100_000
    margin: Annotated[float, flag("The KS distance below which schemes are equivalent.")] = 0.02
    cores: Annotated[int | None, flag("Default: all.")] = None


def equivalence(
    experiment: Experiment, seed: Seed = None, out: Folder = None, overwrite: Overwrite = False
) -> None:
    """Test whether sampling drift and noise within trials equals sampling them between trials."""
    from .. import theory
    from ..theory.figures import FIGURES

    names = [
        *(f"{name}.csv" for name in theory.Equivalence.table_names()),
        *(f"{name}.png" for name in FIGURES),
    ]
    with claimed(out, overwrite) as folder:
        outputs = Outputs(folder, "equivalence", overwrite)
        outputs.require(names)
        say("Simulating and fitting each scheme. This can take minutes.")
        result = theory.equivalence(**dataclasses.asdict(experiment), random_seed=seed)
        with postponed():
            tables = {f"{name}.csv": csv_text(x).encode() for name, x in result.tables.items()}
            files = tables | {f"{name}.png": png(plot(result)) for name, plot in FIGURES.items()}
            keep("The results are", lambda place: place.write(files, afresh=True), outputs)
    print(result, flush=True)
    say(f"Wrote {', '.join(outputs.written)} in {folder}")
    raise typer.Exit(0 if result.diagnostics["converged"].all() else NOT_CONVERGED)
