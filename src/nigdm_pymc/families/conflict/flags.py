"""`ConflictModel` on the command line."""

from ...models.registration import Flag, Registration, column_and_level
from .parameters import WITH_PULSE


def _congruency(text: str) -> str | tuple[str, str]:
    return column_and_level("--congruency", text, "Comp=comp")


REGISTRATION = Registration(
    model="nigdm_pymc.families.conflict.model:ConflictModel",
    noun="conflict model",
    parameters=WITH_PULSE,
    flags=(
        Flag(
            "congruency",
            "Fit a conflict task: the congruent level, or a column of 1, 0, -1.",
            "COLUMN[=LEVEL]",
            convert=_congruency,
        ),
        Flag("neutral", "With --congruency: the neutral level.", "LEVEL"),
    ),
    chosen_by="congruency",
    how="--congruency COLUMN=LEVEL",
)
