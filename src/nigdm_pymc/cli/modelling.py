"""The flags of `Model`, `ConflictModel`, `RaceModel` and `LearningModel`."""

import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..support.errors import InputError, choices
from ..support.parameters import (
    BALLISTIC,
    CONTAMINANTS,
    DIFFUSING,
    DIFFUSION,
    LEARNING,
    PARAMETERS,
    WITH_PULSE,
)
from .options import flag, numbers, pairs

if TYPE_CHECKING:
    import pandas as pd

    from ..models.base import BaseModel

_FIXED_BY_DEFAULT = ("z", "sz", "collapse")
_NOT_FOR_LEARNERS = ("stimulus", "no_go", "trial_effects", "congruency", "neutral", "accumulators")
_NOT_FOR_RACES = ("trial_effects", "congruency", "neutral")
_OF_CONFLICT = tuple(name for name in WITH_PULSE if name not in DIFFUSION)
# The parameters that only one kind of model has: that kind, and the flag that asks for it
_OWNERS = dict.fromkeys(LEARNING, ("learning", "--learner"))
_OWNERS |= dict.fromkeys(_OF_CONFLICT, ("conflict", "--congruency"))
_OWNERS["start"] = ("race", "--accumulators ballistic")


def _formula_flag(name: str) -> tuple[str, Any, None]:
    meaning = PARAMETERS[name].meaning
    text = f"{meaning[0].upper()}{meaning[1:]}."
    if name in _OWNERS:
        text = f"With {_OWNERS[name][1]}: {meaning}."
    elif name in _FIXED_BY_DEFAULT:
        text += f" Default: fixed at {PARAMETERS[name].neutral:g}."
    elif name in CONTAMINANTS:
        text += " Default: estimated if the trials call for it."
    return name, Annotated[str | None, flag(text, "FORMULA")], None


# A flag for each parameter that a model can estimate
Formulas: Any = dataclasses.make_dataclass(
    "Formulas",
    [
        _formula_flag(name)
        for name in (*DIFFUSION, *CONTAMINANTS, *_OF_CONFLICT, "start", *LEARNING)
    ],
    frozen=True,
)


def _given(group: Any) -> dict[str, Any]:
    return {name: x for name, x in dataclasses.asdict(group).items() if x not in (None, [])}


def _as_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _formula_or_number(text: str) -> str | float:
    """As with --z 1, a bare 1 estimates one value. Any other number, even 1.0, fixes it."""
    with contextlib.suppress(ValueError):
        return text if text == "1" else float(text)
    return text


@dataclass(frozen=True)
class Learning:
    learner: Annotated[str | None, flag("Fit a bandit task with this rule.", "nig|delta")] = None
    trial: Annotated[str | None, flag("With --learner: the trial number.", "COLUMN")] = None
    block: Annotated[str | None, flag("With --learner: learning restarts.", "COLUMN")] = None
    options: Annotated[
        list[str] | None, flag("With --learner: twice, the upper then the lower option.", "COLUMN")
    ] = None
    rewards: Annotated[
        list[str] | None,
        flag("With --learner: once for the chosen option, or twice, as --options.", "COLUMN"),
    ] = None
    feedback: Annotated[
        Literal["chosen", "both"] | None, flag("With two --rewards: which were seen.")
    ] = None
    reward_centre: Annotated[float | None, flag("Default: the rewards' mean.", "NUMBER")] = None
    reward_scale: Annotated[float | None, flag("Default: the rewards' SD.", "NUMBER")] = None


@dataclass(frozen=True)
class Modelling:
    subject: Annotated[str | None, flag("Column of participants.", "COLUMN")] = None
    fix: Annotated[list[str] | None, flag("Fix a parameter. Repeatable.", "NAME=NUMBER")] = None
    define: Annotated[
        list[str] | None,
        flag('A new parameter, as in "k=1 + (1|id)" for --v "k * x". Repeatable.', "NAME=FORMULA"),
    ] = None
    stimulus: Annotated[
        str | None,
        flag(
            "The stimulus for which the upper boundary is correct, or a race's column of correct "
            "responses.",
            "COLUMN[=LEVEL]",
        ),
    ] = None
    accumulators: Annotated[
        Literal["diffusion", "ballistic"] | None,
        flag("Fit a race, or the LBA. With --choices the default is diffusion."),
    ] = None
    congruency: Annotated[
        str | None,
        flag(
            "Fit a conflict task: the congruent level, or a column of 1, 0, -1.", "COLUMN[=LEVEL]"
        ),
    ] = None
    neutral: Annotated[str | None, flag("With --congruency: the neutral level.", "LEVEL")] = None
    deadline: Annotated[str | None, flag("Censor trials there.", "SECONDS|COLUMN")] = None
    no_go: Annotated[str | None, flag("The response that has no time.", "upper|lower|LABEL")] = None
    rt_range: Annotated[
        tuple[float, float] | None, flag("Fit these times, in seconds.", "LOW HIGH")
    ] = None
    lapse_max: Annotated[float | None, flag("Latest time of a guess.", "SECONDS")] = None
    prior: Annotated[
        list[str] | None,
        typer.Option(
            "--prior",
            "--priors",
            help='As in "v_stim=Normal(0, 1)". Repeatable.',
            metavar="NAME=PRIOR",
        ),
    ] = None
    link: Annotated[
        list[str] | None,
        typer.Option(
            "--link", "--links", help="As in a=softplus. Repeatable.", metavar="NAME=LINK"
        ),
    ] = None
    centred: Annotated[
        list[str] | None, flag("Centre a random-effect term, such as v_subject.", "TERM")
    ] = None
    non_centred: Annotated[list[str] | None, flag("Do not centre it.", "TERM")] = None
    trial_effects: Annotated[
        Literal["marginal", "sampled"] | None, flag("Default: integrate drift and noise out.")
    ] = None

    def arguments(self, is_race: bool) -> dict[str, Any]:
        stimulus: Any = self.stimulus
        if stimulus and ("=" in stimulus or not is_race):
            (stimulus,) = pairs("--stimulus", [stimulus], "direction=right").items()
        congruency: Any = self.congruency
        if congruency and "=" in congruency:
            (congruency,) = pairs("--congruency", [congruency], "Comp=comp").items()
        deadline: Any = self.deadline
        with contextlib.suppress(TypeError, ValueError):
            deadline = float(deadline)
        given = {
            "stimulus": stimulus or None,
            "accumulators": self.accumulators,
            "congruency": congruency,
            "deadline": deadline,
            "define": {
                name: _formula_or_number(text)
                for name, text in pairs("--define", self.define, '"k=1 + (1|id)"').items()
            },
            "priors": pairs("--prior", self.prior, '"a=Gamma(4, 2)"'),
            "links": pairs("--link", self.link, "a=softplus"),
            "centred": dict.fromkeys(self.centred or (), True)
            | dict.fromkeys(self.non_centred or (), False),
        }
        plain = ("subject", "neutral", "no_go", "rt_range", "lapse_max", "trial_effects")
        given |= {name: getattr(self, name) for name in plain}
        return {name: value for name, value in given.items() if value not in (None, {})}


def flags_given(*groups: Any) -> list[str]:
    return [_as_flag(name) for group in groups for name in _given(group)]


def _parameters(
    formulas: Any, fix: list[str] | None, known: Sequence[str], defined: Any
) -> dict[str, Any]:
    texts = _given(formulas)
    fixed = numbers("--fix", fix, "sn=0")
    for name in [*texts, *fixed]:
        if name not in (*known, *CONTAMINANTS):
            if name in fixed and name in (defined or ()):
                raise InputError(f"Fix the defined parameter with --define {name}={fixed[name]}.")
            is_owned = name in _OWNERS and known == DIFFUSION
            hint = " It belongs to a {} model ({}).".format(*_OWNERS[name]) if is_owned else ""
            raise InputError(f"This model has no parameter '{name}'.{hint} {choices(name, known)}")
        if name in texts and name in fixed:
            raise InputError(f"{name} has both a formula ({_as_flag(name)}) and --fix. Keep one.")
    return texts | fixed


def _conflict_model(
    trials: "pd.DataFrame", formulas: Any, modelling: Modelling, shared: dict[str, Any]
) -> "BaseModel":
    from ..families.conflict.model import ConflictModel

    if "trial_effects" in shared:
        raise InputError("A conflict model takes no --trial-effects. Leave it out.")
    known = (*WITH_PULSE, "sn", "sz")  # which it refuses with the reason
    given = _parameters(formulas, modelling.fix, known, shared.get("define"))
    return ConflictModel(trials, **given, **shared)


def _race_model(
    trials: "pd.DataFrame", formulas: Any, modelling: Modelling, shared: dict[str, Any]
) -> "BaseModel":
    from ..families.race.model import LACKING, RaceModel

    if refused := [_as_flag(name) for name in _NOT_FOR_RACES if name in shared]:
        raise InputError(f"A race takes no {refused[0]}. Leave it out.")
    known = [*BALLISTIC | DIFFUSING, *LACKING]  # it refuses those that it lacks with the reason
    given = _parameters(formulas, modelling.fix, known, shared.get("define"))
    return RaceModel(trials, **given, **shared)


def build_model(
    trials: "pd.DataFrame", formulas: Any, modelling: Modelling, learning: Learning
) -> "BaseModel":
    is_race = modelling.accumulators is not None or "choices" in trials.attrs
    shared = modelling.arguments(is_race)
    own = _given(learning)
    if learning.learner is None:
        from ..families.diffusion.model import Model

        if own:
            raise InputError(f"{flags_given(learning)[0]} needs --learner nig or --learner delta.")
        if is_race:
            return _race_model(trials, formulas, modelling, shared)
        if "congruency" in shared:
            return _conflict_model(trials, formulas, modelling, shared)
        if "neutral" in shared:
            raise InputError("--neutral needs --congruency COLUMN=LEVEL.")
        return Model(
            trials,
            **_parameters(formulas, modelling.fix, DIFFUSION, shared.get("define")),
            **shared,
        )

    from ..families.learning.model import LearningModel
    from ..families.learning.rules import find_learner

    known = list(find_learner(learning.learner).defaults)
    if missing := [_as_flag(name) for name in ("trial", "rewards") if name not in own]:
        raise InputError(f"--learner needs {' and '.join(missing)}, to name those columns.")
    if refused := [_as_flag(name) for name in _NOT_FOR_LEARNERS if name in shared]:
        raise InputError(f"A learning model takes no {refused[0]}. Leave it out.")
    given = _parameters(formulas, modelling.fix, known, shared.get("define"))
    return LearningModel(trials, **given, **shared, **own)
