"""`RaceModel`: a regression of a race's parameters on a table of trials."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ...formulas.tokens import tokens_of
from ...learning.arguments import Learning
from ...likelihood.responses import BOUNDARIES
from ...models.base import BaseModel
from ...specification.arguments import as_mapping
from ...specification.specification import Family
from ...support.columns import find_column, matching
from ...support.errors import InputError, notify
from ...support.levels import levels_of
from ...trials.checked import checked_trials, is_design, knows_its_responses
from ...trials.read_options import Label, checked_choices
from ...trials.trials import Trials
from .family import RaceFamily

_ONLY_IN = {"start": "ballistic", "sn": "diffusion"}


class RaceModel(BaseModel):
    """A race among two to ten responses, each of which has its own accumulator.

    The formulas of `v`, `a`, `start`, `sv` and `sn` may use `accumulator`, which is the label of
    its response, and `match`, which is true for the accumulator that the stimulus names.

    A race has no `z`: for a bias, give each response its own threshold with `a="accumulator"`.
    For `sz`, `collapse` or `no_go`, use `Model`.

    Parameters
    ----------
    trials
        What `read_trials` gives, with `choices=` or for two responses. A design with no `rt` or
        `response` can simulate.
    accumulators
        "diffusion", which with `sv=0` and `sn=0` is the racing diffusion model, or "ballistic",
        the LBA.
    stimulus
        The column that holds each trial's correct response. With two responses it may also be a
        column and a level, as in `Model`.
    v
        The mean drift. By default it is "match", or without a stimulus "0 + accumulator".
    a
        The distance to the threshold. In the LBA it is measured from the top of the starts.
    start
        The range of the LBA's uniform start. By default one value is estimated.
    sv, sn
        Variation between trials in each accumulator's drift, and in a diffusing one's precision.
        Both are 0 by default, but the LBA has `sv=1`, which sets its scale.
    t, st, lapse, omission, fast_guess, guess_time
        A number or a formula, as in `Model`. The accumulators share them. The LBA has `st=0` by
        default, as published.
    choices
        The responses of a design or of a table that was not read yet, as in `read_trials`. A
        design's are otherwise those of its `learning`, or the levels of its stimulus.
    learning
        A `Learning`. For each of its variables, such as `Q`, the formulas may then use `Q`, the
        accumulator's own, and `Q_others`, the mean of the other options on offer.
    subject, deadline, rt_range, lapse_max, define, priors, links, centred
        As in `Model`.
    """

    family_type = RaceFamily

    def __init__(
        self,
        trials: pd.DataFrame,
        *,
        accumulators: str = "diffusion",
        stimulus: str | tuple[str, Any] | None = None,
        v: str | float | None = None,
        a: str | float = "1",
        start: str | float | None = None,
        t: str | float = "1",
        sv: str | float | None = None,
        sn: str | float = 0,
        st: str | float | None = None,
        lapse: str | float = "1",
        omission: str | float | None = None,
        fast_guess: str | float | None = None,
        guess_time: str | float | None = None,
        choices: Sequence[Label] | None = None,
        subject: str | None = None,
        deadline: float | str | None = None,
        rt_range: tuple[float, float] | None = None,
        lapse_max: float | None = None,
        define: Mapping[str, str | float] | None = None,
        priors: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        centred: bool | Mapping[str, bool] | None = None,
        learning: Learning | None = None,
    ) -> None:
        super().__init__(locals())

    @classmethod
    def _read(cls, arguments: Mapping[str, Any]) -> Trials:
        given = _choices(arguments)
        labels = None if given is None else checked_choices(given)
        trials = checked_trials(arguments["trials"], None, labels)
        if trials.is_design and not knows_its_responses(trials.frame()):
            notify("The design is taken to have two responses. To name them, give choices=.")
        return trials

    @classmethod
    def _family(cls, arguments: Mapping[str, Any], trials: Trials) -> Family:
        labels = trials.outcome.labels
        if not trials.outcome.is_numbered:
            labels = labels[::-1] or BOUNDARIES.names
        family = RaceFamily(arguments["accumulators"], labels, trials.outcome.is_numbered)
        for name, kind in _ONLY_IN.items():
            if name not in family.parameters and arguments.get(name) not in (None, 0):
                raise InputError(
                    f"Only accumulators='{kind}' (--accumulators {kind}) have {name}. Leave out "
                    f"{name}, or use those."
                )
        if arguments.get("stimulus") is None:
            _refuse_match(arguments, family.parameters, trials)
        return family


def _responses_of(learning: Any) -> list[Any]:
    """Those that a rule's columns imply, unless they may be the upper and the lower."""
    for columns in (learning.options, learning.rewards) if isinstance(learning, Learning) else ():
        if isinstance(columns, Mapping):
            return [*columns]
        if isinstance(columns, tuple) and len(columns) > 2:
            return [*range(1, len(columns) + 1)]
    return []


def _choices(arguments: Mapping[str, Any]) -> Any:
    trials = arguments["trials"]
    stimulus = arguments.get("stimulus")
    if arguments.get("choices") is not None or not is_design(trials) or knows_its_responses(trials):
        return arguments.get("choices")
    if responses := _responses_of(arguments.get("learning")):
        return responses
    if not isinstance(stimulus, str):
        return None
    table = trials.rename(columns=str)
    return levels_of(table[find_column(table, stimulus, "stimulus")])


def _refuse_match(arguments: Mapping[str, Any], names: Mapping[str, Any], trials: Trials) -> None:
    formulas = [*map(arguments.get, names), *as_mapping("define", arguments.get("define")).values()]
    words = {x.word for text in formulas if isinstance(text, str) for x in tokens_of(text)}
    if "match" in words and not matching("match", list(trials.table.columns)):
        raise InputError(
            "A formula names match, which is true for the accumulator of the correct response. "
            "Name the column of correct responses with stimulus= (--stimulus)."
        )
