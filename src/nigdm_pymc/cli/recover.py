"""`nigdm recover`."""

import dataclasses
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..support.errors import ConvergenceWarning, InputError
from ..support.files import UNFINISHED, csv_text
from .folders import claimed, png
from .modelling import Modelling, build_model, flags_given
from .options import Draws, Reading, Seed, flag, numbers
from .outputs import RECORD, Outputs
from .results import short_names
from .terminal import NOT_CONVERGED, say

if TYPE_CHECKING:
    import pandas as pd

    from ..studies.recovery import Recovery


@dataclass(frozen=True)
class Study:
    """The flags that set a study's size and its sampler."""

    replicates: Annotated[int, flag("Data sets for each size and model.")] = 100
    trials: Annotated[list[int] | None, flag("Trials for each subject. Repeatable.", "N")] = None
    subjects: Annotated[list[int] | None, flag("Number of subjects. Repeatable.", "N")] = None
    draws: Draws = 1000
    tune: Annotated[int | None, flag("Tuning steps in each chain.")] = None
    chains: Annotated[int, flag("Number of chains.")] = 4
    target_accept: Annotated[float | None, flag("Raise it against divergences.")] = None
    progressbar: Annotated[bool, flag("Show progress.")] = True


def _is_saved_fit(path: Path) -> bool:
    return path.suffix == ".nc" or (path / "fit.nc").is_file()


def _saved_models(paths: list[Path], estimates: bool) -> tuple[Any, Any]:
    """The models of saved fits, and with `estimates` their posterior means as true values."""
    from ..families.registry import load

    fits = dict(zip(short_names(paths), map(load, paths), strict=True))
    models = {name: fit.model for name, fit in fits.items()}
    values = {
        name: fit.summary()["mean"].to_dict() if estimates else {} for name, fit in fits.items()
    }
    if len(fits) > 1:
        return models, values
    (name,) = fits
    return models[name], values[name]


def _figures(study: "Recovery") -> Iterator[tuple[str, Any]]:
    from ..report import studies as plots

    kinds = {
        "recovery": plots.plot_recovery,
        "tradeoffs": plots.plot_tradeoffs,
        "data_needed": plots.plot_data_needed,
    }
    names = study.estimates["model"].unique() if "model" in study.estimates else [None]
    for number, name in enumerate(names, 1):
        for kind, plot in kinds.items():
            try:
                figure = plot(study, model=name)
            except InputError:  # such as a study with only one size
                continue
            yield (kind if name is None else f"{kind}-{number}"), figure
    if len(names) > 1:
        yield "confusion", plots.plot_confusion(study)


def _write(study: "Recovery", power: "pd.DataFrame | None", outputs: Outputs) -> None:
    tables = {
        "recovery": study.summary(effects=True),
        "estimates": study.estimates,
        "tradeoffs": study.tradeoffs(),
        "fits": study.fits,
    }
    if not study.comparisons.empty:
        tables["confusion"] = study.confusion().reset_index()
    if power is not None:
        tables["power"] = power
    files = {f"{name}.csv": csv_text(table).encode() for name, table in tables.items()}
    files |= {f"{name}.png": png(figure) for name, figure in _figures(study)}
    # A file that this run lacks is removed, since an earlier run's would not match the tables.
    outputs.write(files, afresh=True)


def _require_study_or_nothing(folder: Path) -> None:
    ours = (UNFINISHED, RECORD)
    names = [path.name for path in folder.iterdir() if not path.name.startswith(ours)]
    if names and "study.json" not in names:
        raise InputError(f"{folder} holds other files, and no study. Choose a new folder.")


def recover(
    reading: Reading,
    study: Study,
    formulas: Any,
    modelling: Modelling,
    own: Any,
    value: Annotated[
        list[str] | None,
        flag("A true value. Repeatable. The rest come from the priors.", "NAME=NUMBER"),
    ] = None,
    from_estimates: Annotated[
        bool, typer.Option("--from-estimates", help="Take a saved fit's means as the truth.")
    ] = False,
    hypothesis: Annotated[
        list[str] | None,
        flag('Give the power for this, as in "v_stim[WL] > 0". Repeatable.', "TEXT"),
    ] = None,
    workers: Annotated[int | None, flag("Local processes. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, flag("Run on this Dask cluster.", "ADDRESS")] = None,
    seed: Seed = None,
    out: Annotated[
        Path | None, flag("Folder for the study. Give it again to resume. Default: a new one.")
    ] = None,
) -> None:
    """Simulate from a model's design, refit, and report how well the true values come back.

    Give trials and a model as for `nigdm fit`, or a saved fit. Several saved fits of the same
    trials also give a confusion matrix.
    """
    from ..models.loading import saved_file
    from ..studies import executors, power, recovery
    from ..trials.sources import files_read

    if workers is not None and scheduler is not None:
        raise InputError("Give --workers or --scheduler, not both.")
    paths = [*map(Path, reading.files)]
    values = numbers("--value", value, "sn=0.3")
    if not any(map(_is_saved_fit, paths)):
        if from_estimates:
            raise InputError("--from-estimates needs a saved fit in place of the trials.")
        model = build_model(reading.read(), formulas, modelling, own)
        inputs = files_read(reading.files)
    else:
        if reading != Reading(reading.files) or flags_given(formulas, modelling, own):
            raise InputError("A saved fit has its trials and its model. Leave out their flags.")
        if values and len(paths) > 1:
            raise InputError("--value takes one model. With several, use --from-estimates.")
        model, estimated = _saved_models(paths, from_estimates)
        values = estimated | values
        inputs = [*map(saved_file, paths)]
    if hypothesis:  # a mistyped name must not wait for the study
        models = model if isinstance(model, dict) else {"model": model}
        power.hypotheses_by_model(hypothesis, {name: x.spec for name, x in models.items()})
    options = {name: x for name, x in dataclasses.asdict(study).items() if x not in (None, [])}
    with claimed(out, overwrite=False) as folder:
        _require_study_or_nothing(folder)
        with executors.workers(scheduler or workers) as executor, warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the printed study counts them
            result = recovery.recover(
                model, values=values, executor=executor, out=folder, random_seed=seed, **options
            )
        print(result, flush=True)
        powers = None
        if hypothesis:
            powers = result.power(hypothesis)
            print(f"\n{powers.to_string(index=False, float_format='{:.3f}'.format)}", flush=True)
        outputs = Outputs(folder, "study", overwrite=True, inputs=inputs)
        _write(result, powers, outputs)
        say(f"Wrote {', '.join(outputs.written)} in {folder}")
    raise typer.Exit(0 if result.fits["converged"].all() else NOT_CONVERGED)
