"""Flags that several commands share, in groups that mirror the Python functions."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..models.registration import pairs
from ..support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def flag(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar)


def _draws(text: str) -> int | str:
    try:
        return "auto" if str(text).lower() == "auto" else int(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is neither a whole number nor auto.") from None


Draws = Annotated[
    Any,
    typer.Option(
        help="Draws in each chain. With auto, as many as convergence needs.",
        metavar="N|auto",
        parser=_draws,
    ),
]
Seed = Annotated[int | None, flag("Seed of the random numbers.")]
Hypotheses = Annotated[
    list[str] | None,
    flag('Test this, as in "v_stim[WL] > v_stim[WW]" or "a_theta = 0". Repeatable.', "TEXT"),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace earlier results, unless edited.")
]
Folder = Annotated[
    Path | None, flag("Folder for the results. Default: the first free of results, results-2, …")
]


def with_groups(command: Callable[..., None], made: Mapping[str, Any]) -> Callable[..., None]:
    """Give a command a flag for each field of its dataclass arguments.

    `made` has the dataclasses that are only known once the families are, by argument.
    """
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in own.items():
        kind = made.get(name, parameter.annotation)
        if dataclasses.is_dataclass(kind):
            groups[name] = kind
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]

    @functools.wraps(command, assigned=("__name__", "__doc__"))
    def run(**given: Any) -> None:
        for name, kind in groups.items():
            values = {field.name: given.pop(field.name) for field in dataclasses.fields(kind)}
            given[name] = kind(**values)
        command(**given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def numbers(option: str, texts: Sequence[str] | None, example: str) -> dict[str, float]:
    found = {}
    for name, value in pairs(option, texts, example).items():
        try:
            found[name] = float(value)
        except ValueError:
            raise InputError(f"{option} takes a number for {name}, not '{value}'.") from None
    return found


def _labels(given: list[str] | None) -> list[str] | None:
    """Those of a flag that is repeated or has commas. The key "," and "yes, sure" are one each."""
    if not given:
        return None
    parts = given[0].split(",")
    is_list = len(given) == 1 and all(part and part == part.strip() for part in parts)
    return parts if is_list else given


@dataclass(frozen=True)
class Reading:
    files: Annotated[list[str], typer.Argument(help="Files of trials, a folder or a pattern.")]
    rt: Annotated[str, flag("Column of response times.", "COLUMN")] = "rt"
    response: Annotated[str, flag("Column of responses.", "COLUMN")] = "response"
    upper: Annotated[
        list[str] | None, flag("Response at the upper boundary, or several with commas.", "LABEL")
    ] = None
    lower: Annotated[
        list[str] | None, flag("Response at the lower boundary, or several with commas.", "LABEL")
    ] = None
    rt_unit: Annotated[Literal["s", "ms"] | None, flag("Default: judged by the median.")] = None
    query: Annotated[str | None, flag("Keep only rows such as \"block != 'practice'\".")] = None
    unanswered: Annotated[
        str | None, flag('Rows that had no response, such as "Accuracy == -1".', "QUERY")
    ] = None
    signed: Annotated[
        bool, typer.Option("--signed", help="The sign of the time is the response.")
    ] = False
    header: Annotated[bool, flag("Without one, columns are column_1, column_2, ...")] = True
    encoding: Annotated[str | None, flag("Of text that is not UTF-8: cp1252, ...", "NAME")] = None
    table: Annotated[
        str | None, flag('The sheet, data frame or variable. "*" stacks all.', "NAME")
    ] = None
    exact_labels: Annotated[
        bool, typer.Option("--exact-labels", help="Labels that differ in case stay apart.")
    ] = False
    choices: Annotated[
        list[str] | None, flag("Responses of a race, with commas or repeated.", "A,B,C")
    ] = None

    def read(self) -> "pd.DataFrame":
        from ..trials.read import read_trials

        options = dataclasses.asdict(self)
        files = options.pop("files")
        for name in "upper", "lower", "choices":
            options[name] = _labels(options[name])
        if len(choices := options["choices"] or []) == 1:  # a race has several, so "a, b" is two
            options["choices"] = [text.strip() or text for text in choices[0].split(",")]
        return read_trials(files[0] if len(files) == 1 else files, **options)


@dataclass(frozen=True)
class Sampling:
    draws: Draws = 1000
    tune: Annotated[int | None, flag("Tuning steps in each chain.")] = None
    chains: Annotated[int, flag("Number of chains.")] = 4
    cores: Annotated[int | None, flag("Default: all that this job may use.")] = None
    target_accept: Annotated[float | None, flag("Raise it against divergences.")] = None
    retry: Annotated[bool, flag("Sample again after a narrow miss of convergence.")] = True
    sampler: Annotated[
        Literal["auto", "walnuts", "nutpie", "numpyro", "pymc"],
        flag("Which NUTS. auto is walnuts, or nutpie for sampled trial effects."),
    ] = "auto"
    progressbar: Annotated[bool, flag("Show progress on a terminal.")] = True
