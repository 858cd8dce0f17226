"""The flags that describe a model: those that all families share, and each one's own."""

import contextlib
import dataclasses
import inspect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..families.registry import FAMILIES
from ..models.registration import Flag, Registration, column_and_level, pairs
from ..support.errors import InputError, choices, notify
from ..support.parameters import CONTAMINANTS, SHARED_PARAMETERS
from .learning import OF_THE_TASK, rule_from_flags
from .options import flag, numbers

if TYPE_CHECKING:
    import pandas as pd

    from ..models.base import BaseModel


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
class Modelling:
    subject: Annotated[str | None, flag("Column of participants.", "COLUMN")] = None
    fix: Annotated[list[str] | None, flag("Fix a parameter. Repeatable.", "NAME=NUMBER")] = None
    define: Annotated[
        list[str] | None,
        flag('A new parameter, as in "k=1 + (1|id)" for --v "k * x". Repeatable.', "NAME=FORMULA"),
    ] = None
    update: Annotated[
        list[str] | None,
        flag('A learning rule, as in "Q=Q + k * seen * (reward - Q)". Repeatable.', "NAME=FORMULA"),
    ] = None
    initial: Annotated[
        list[str] | None, flag("With --update: a variable's start. Repeatable.", "NAME=VALUE")
    ] = None
    context: Annotated[str | None, flag("With --update: learn apart in each level.", "COLUMN")] = (
        None
    )
    stimulus: Annotated[
        str | None,
        flag(
            "The stimulus for which the upper boundary is correct, or a column that names each "
            "correct response.",
            "COLUMN[=LEVEL]",
        ),
    ] = None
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

    def arguments(self) -> dict[str, Any]:
        deadline: Any = self.deadline
        with contextlib.suppress(TypeError, ValueError):
            deadline = float(deadline)
        defined = pairs("--define", self.define, '"k=1 + (1|id)"')
        given = {
            "subject": self.subject,
            "stimulus": column_and_level("--stimulus", self.stimulus or "", "direction=right")
            or None,
            "deadline": deadline,
            "no_go": self.no_go,
            "rt_range": self.rt_range,
            "lapse_max": self.lapse_max,
            "define": {name: _formula_or_number(text) for name, text in defined.items()},
            "priors": pairs("--prior", self.prior, '"a=Gamma(4, 2)"'),
            "links": pairs("--link", self.link, "a=softplus"),
            "centred": dict.fromkeys(self.centred or (), True)
            | dict.fromkeys(self.non_centred or (), False),
        }
        return {name: value for name, value in given.items() if value not in (None, {})}


def flags_given(*groups: Any) -> list[str]:
    return [_as_flag(name) for group in groups for name in _given(group)]


def _owner(parameter: str) -> Registration:
    """The first family that has it."""
    return next(family for family in FAMILIES if parameter in family.parameters)


def _help(name: str) -> str:
    if name in CONTAMINANTS:
        meaning = SHARED_PARAMETERS[name].meaning
        return f"{meaning.capitalize()}. Default: estimated if the trials call for it."
    owner = _owner(name)
    meaning = owner.parameters[name].meaning
    if owner.chosen_by:
        return f"With {_as_flag(owner.chosen_by)}: {meaning}."
    return f"{meaning[0].upper()}{meaning[1:]}."


def _estimable() -> list[str]:
    default, *others = FAMILIES
    own = (name for family in others for name in family.parameters)
    return [*dict.fromkeys([*default.parameters, *CONTAMINANTS, *own])]


def family_groups() -> dict[str, Any]:
    """Two groups of flags: a formula for each parameter, and each family's own arguments."""
    formulas = [Flag(name, _help(name), "FORMULA") for name in _estimable()]
    own = {each.name: each for family in FAMILIES for each in family.flags}
    return {"formulas": _group("Formulas", formulas), "own": _group("Own", own.values())}


def _group(name: str, flags: Iterable[Flag]) -> Any:
    fields = [(x.name, Annotated[x.type | None, flag(x.help, x.metavar)], None) for x in flags]
    return dataclasses.make_dataclass(name, fields, frozen=True)


def _words(formulas: Mapping[str, Any], define: Mapping[str, Any], columns: list[str]) -> set[str]:
    """Those of the families' own words that the formulas name, and that mean nothing else."""
    from ..formulas.nonlinear import names_in
    from ..support.columns import matching

    owners = {x.word: x for x in FAMILIES if x.word and x.word not in define}
    texts = ((name, x) for name, x in {**formulas, **define}.items() if isinstance(x, str))
    named = {word for name, text in texts for word in names_in(name, text, owners, columns)}
    taken = {word for word in named if matching(word, columns)}
    for word in sorted(taken) if define else ():
        notify(
            f"In the formulas, {word} stands for the file's column of that name. If you meant a "
            f"{owners[word].noun}, rename that column."
        )
    return named - taken


def _chosen(flags: Collection[str], words: Collection[str], has_choices: bool) -> Registration:
    def is_asked(family: Registration) -> bool:
        names = (family.chosen_by, *family.also_chosen_by)
        is_named = family.word in words or any(name in flags for name in names)
        return is_named or (has_choices and family.takes_choices)

    asked = [*filter(is_asked, FAMILIES)]
    return asked[-1] if asked else FAMILIES[0]


def _own_arguments(family: Registration, own: Mapping[str, Any]) -> dict[str, Any]:
    flags = {each.name: each for each in family.flags}
    arguments = {}
    for name, value in own.items():
        if name in flags:
            convert = flags[name].convert
            arguments[name] = convert(value) if convert else value
        elif name in OF_THE_TASK:
            raise InputError(
                f"{_as_flag(name)} needs --learner, or a rule of your own in --update."
            )
        elif family is FAMILIES[0]:
            owner = next(x for x in FAMILIES if any(each.name == name for each in x.flags))
            raise InputError(f"{_as_flag(name)} needs {owner.how}.")
        else:
            raise InputError(f"A {family.noun} takes no {_as_flag(name)}. Leave it out.")
    return arguments


def _parameters(
    family: Registration, formulas: Any, fix: list[str] | None, defined: Collection[str]
) -> dict[str, Any]:
    texts = _given(formulas)
    fixed = numbers("--fix", fix, "sn=0")
    for name in [*texts, *fixed]:
        if name in texts and name in fixed:
            raise InputError(f"{name} has both a formula ({_as_flag(name)}) and --fix. Keep one.")
        if name in (*family.parameters, *CONTAMINANTS):
            continue
        if name in fixed and name in defined:
            raise InputError(f"Fix the defined parameter with --define {name}={fixed[name]}.")
        hint = ""
        if name in _estimable() and (owner := _owner(name)).chosen_by:
            hint = f" It belongs to a {owner.noun} ({owner.how})."
        raise InputError(
            f"A {family.noun} has no parameter '{name}'.{hint} {choices(name, family.parameters)}"
        )
    return texts | fixed


def _require_arguments(family: Registration, shared: Collection[str], own: Collection[str]) -> None:
    """The model must take each shared flag that is given, and get each argument that it needs."""
    taken = inspect.signature(family.model_class()).parameters
    if refused := [_as_flag(name) for name in shared if name not in taken]:
        raise InputError(f"A {family.noun} takes no {refused[0]}. Leave it out.")
    needed = [x.name for x in family.flags if taken[x.name].default is inspect.Parameter.empty]
    if missing := [_as_flag(name) for name in needed if name not in own]:
        raise InputError(f"A {family.noun} needs {' and '.join(missing)} too.")


def build_model(
    trials: "pd.DataFrame", formulas: Any, modelling: Modelling, own: Any
) -> "BaseModel":
    from ..trials.trials import outcome_of

    flags = _given(own)
    shared = modelling.arguments()
    outcome = outcome_of(trials)
    predictors = [str(name) for name in trials if name not in outcome.columns_in(trials)]
    words = _words(_given(formulas), shared.get("define", {}), predictors)
    fixed = numbers("--fix", modelling.fix, "sn=0")
    family = _chosen(flags | _given(formulas) | fixed, words, outcome.is_numbered)
    if modelling.update or modelling.initial or modelling.context:
        rule = rule_from_flags(modelling.update, modelling.initial, modelling.context, flags)
        shared["learning"] = rule
        flags = {name: x for name, x in flags.items() if name not in OF_THE_TASK}
    arguments = _own_arguments(family, flags)
    _require_arguments(family, shared, arguments)
    parameters = _parameters(family, formulas, modelling.fix, shared.get("define", ()))
    return family.model_class()(trials, **parameters, **shared, **arguments)
