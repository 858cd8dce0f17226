"""`PiecewiseModel`: a regression of the diffusion's parameters on trials and on their stages."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd

from ...learning.arguments import Learning
from ...models.base import BaseModel, OwnFigure
from ...results.fit import Fit
from ...specification.specification import Family
from ...support.columns import find_column, matching
from ...support.errors import InputError, require_count
from ...support.files import Location
from ...trials.trials import Trials
from .drift_columns import check_columns, codes_among, tokens_in
from .family import PiecewiseFamily
from .keys import names_in
from .lengths import recording_lag
from .reading import with_stages
from .stages import STAGE, STAGES, Stages, listed_names, without_lists


class PiecewiseModel(BaseModel):
    """The diffusion model with a drift that changes in stages, such as fixations or pulses.

    The first stage begins with the decision, and the last goes on as long as needed. The
    attentional drift-diffusion model has
    `v="d * where(item == 1, left - theta * right, theta * left - right)"`.

    Parameters
    ----------
    trials
        What `read_trials` takes or gives. A design with no `rt` or `response` can simulate.
    stages
        A table or a file with a row for each stage, in order of time. Leave it out if the trials
        hold the stages themselves, as lists in their cells or with a row for each. A number gives
        every trial so many stages.
    on
        The column or columns that name a trial, in both tables.
    duration
        The column of durations, in seconds or milliseconds, which is "duration" by default. With a
        number of stages it is a parameter, and takes a number or a formula.
    planned
        Whether the stages were set beforehand, or else were recorded until the response, so that
        a simulation must continue them. By default their lengths tell, and a design's are planned.
    v
        A number or a formula, which may use the columns of the trials and of the stages, and
        `stage`, which counts from 1. With a number of stages, each has its own by default.
    a, t, z, sv, st, collapse, lapse
        A number or a formula, as in `Model`. They belong to the whole trial.
    omission, fast_guess, guess_time
        As in `Model`.
    subject, stimulus, deadline, rt_range, lapse_max, define, priors, links, centred
        As in `Model`. There is no `no_go`, whose chance would depend on all stages to come.
    learning
        It is refused, since stages are simulated for all trials at once.
    """

    family_type = PiecewiseFamily

    def __init__(
        self,
        trials: pd.DataFrame,
        *,
        stages: pd.DataFrame | Location | int | None = None,
        on: str | Sequence[str] | None = None,
        duration: str | float | None = None,
        planned: bool | None = None,
        v: str | float | None = None,
        a: str | float = "1",
        t: str | float = "1",
        z: str | float = 0.5,
        sv: str | float = 0,
        st: str | float | None = None,
        collapse: str | float = 0,
        lapse: str | float = "1",
        omission: str | float | None = None,
        fast_guess: str | float | None = None,
        guess_time: str | float | None = None,
        subject: str | None = None,
        stimulus: tuple[str, Any] | None = None,
        deadline: float | str | None = None,
        rt_range: tuple[float, float] | None = None,
        lapse_max: float | None = None,
        define: Mapping[str, str | float] | None = None,
        priors: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        centred: bool | Mapping[str, bool] | None = None,
        learning: Learning | None = None,
    ) -> None:
        if learning is not None:
            raise InputError(
                "A PiecewiseModel cannot learn, since its stages are simulated for all trials at "
                "once. Fit Model with learning=, and give its beliefs() to this model as columns."
            )
        super().__init__(locals())

    @classmethod
    def _completed(cls, arguments: Mapping[str, Any], trials: Trials) -> Trials:
        if _count(arguments):
            return trials
        table = trials.table
        subject = arguments.get("subject")
        subject = None if subject is None else next(iter(matching(subject, [*table])), None)
        on = _on(arguments, table)
        source = arguments.get("stages")
        return with_stages(trials, source, _duration(arguments), on, subject, _planned(arguments))

    @classmethod
    def _family(cls, arguments: Mapping[str, Any], trials: Trials) -> Family:
        tokens = tokens_in(arguments)
        if count := _count(arguments):
            return PiecewiseFamily(count, codes=codes_among(tokens, {STAGE: count}))
        table = trials.table
        names = listed_names(table)
        duration = matching(_duration(arguments), names)[0]
        stages = Stages.of(table)
        on = _on(arguments, table)
        check_columns(stages, tokens, table, on)
        sizes = stages.rows.nunique().to_dict() | {STAGE: int(stages.counts.max())}
        return PiecewiseFamily(
            duration=duration,
            on=tuple(on),
            planned=_planned(arguments),
            lag=recording_lag(table, duration, _planned(arguments)),
            levels=_levels(arguments, names),
            codes=codes_among(tokens, sizes),
        )

    def _arguments(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """New stages replace those that the earlier trials carry."""
        given = super()._arguments(changes)
        if changes.get("stages") is not None and "trials" not in changes:
            given["trials"] = without_lists(given["trials"])
        if "stages" in changes and bool(_count(changes)) != ("duration" in self.names):
            given |= {name: None for name in ("on", "duration", "planned") if name not in changes}
        return given

    def figures(self, fit: Fit) -> list[OwnFigure]:
        from .figures import gaze_figures

        return gaze_figures(fit)

    def stages_of(self, trials: pd.DataFrame | None = None) -> pd.DataFrame:
        """A row for each stage, with its trial's columns and index.

        By default they are the fitted trials' stages, in seconds. Give what `predict` or
        `simulate` returned for those of the simulated trials.
        """
        family = cast(PiecewiseFamily, self.spec.family)
        table = self.trials if trials is None else trials
        if not isinstance(table, pd.DataFrame) or not (family.count or listed_names(table)):
            raise InputError("Give a table that this model's predict or simulate returned.")
        stages = family.stages_of(table)
        own = {str(name): column.array for name, column in stages.rows.items()}
        return without_lists(table).iloc[stages.trial].assign(**{STAGE: stages.number}, **own)


def _count(arguments: Mapping[str, Any]) -> int | None:
    """The number of stages, if that is how they were given."""
    stages = arguments.get("stages")
    if not isinstance(stages, int | float | np.number):
        return None
    require_count("A number of stages", stages, 2, STAGES.most)
    if arguments.get("on"):
        raise InputError(
            "on= ties a table of stages to the trials. With their number, leave it out."
        )
    if _planned(arguments) is not None:
        raise InputError("planned= describes a table of stages. With their number, leave it out.")
    return int(stages)


def _planned(arguments: Mapping[str, Any]) -> bool | None:
    planned = arguments.get("planned")
    if not isinstance(planned, bool | None):
        raise InputError(f"planned must be True or False (--planned yes or no), not {planned!r}.")
    return planned


def _duration(arguments: Mapping[str, Any]) -> str:
    name = arguments.get("duration")
    if not isinstance(name, str | None):
        raise InputError(
            f"duration must name the stages' column of durations, not {name!r}. It is a parameter "
            "only with a number of stages, such as stages=2."
        )
    return name or "duration"


def _on(arguments: Mapping[str, Any], table: pd.DataFrame) -> list[str]:
    return [find_column(table, name, "on") for name in names_in(arguments.get("on"))]


def _levels(arguments: Mapping[str, Any], names: Sequence[str]) -> dict[str, list[Any]]:
    """The order of each categorical column's levels, which lists do not keep."""
    levels = dict(arguments.get("stage_levels", {}))
    for table in arguments["trials"], arguments.get("stages"):
        for name, column in table.items() if isinstance(table, pd.DataFrame) else ():
            if isinstance(column.dtype, pd.CategoricalDtype):
                levels[name] = column.cat.categories.tolist()
    return {name: levels[name] for name in names if name in levels}
