"""`PiecewiseModel` on the command line."""

from dataclasses import replace

from ...models.registration import Flag, Registration
from .parameters import WITH_DURATION

# One flag serves the column and the parameter, as one argument does.
_DURATION = replace(
    WITH_DURATION["duration"], meaning="the column of durations, or with a number their formula"
)


def _file_or_number(text: str) -> str | int:
    return int(text) if text.isdecimal() else text


def _yes_or_no(text: str) -> bool | str:
    return {"yes": True, "no": False}.get(text.lower(), text)


def _columns(given: list[str]) -> list[str]:
    return [name.strip() for text in given for name in text.split(",")]


REGISTRATION = Registration(
    model="nigdm_pymc.families.piecewise.model:PiecewiseModel",
    noun="model with stages",
    parameters=WITH_DURATION | {"duration": _DURATION},
    flags=(
        Flag(
            "stages",
            "Let the drift change: a file with a row for each fixation or stage, a folder or a "
            "quoted pattern of such files, or their number.",
            "FILE|N",
            convert=_file_or_number,
        ),
        Flag(
            "on",
            "With stages: the columns that name a trial, with commas or repeated.",
            "COLUMN",
            list[str],
            _columns,
        ),
        Flag(
            "planned",
            "With stages: whether they were set beforehand. By default their lengths tell.",
            "yes|no",
            convert=_yes_or_no,
        ),
    ),
    chosen_by="stages",
    how="--stages FILE or --stages 2",
    also_chosen_by=("on", "duration", "planned"),
)
