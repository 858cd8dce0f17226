"""`ConfidenceModel` on the command line."""

from ...models.registration import Flag, Registration, column_and_level
from .parameters import CONFIDENCE, DECISION


def _rating(text: str) -> str | tuple[str, list[str]]:
    given = column_and_level("--rating", text, "confidence=low,high")
    if isinstance(given, str):
        return given
    return given[0], [level.strip() for level in given[1].split(",")]


REGISTRATION = Registration(
    model="nigdm_pymc.families.confidence.model:ConfidenceModel",
    noun="confidence model",
    parameters=DECISION | CONFIDENCE,
    flags=(
        Flag(
            "rating",
            "Fit ratings of confidence too. Labels are listed from the least sure.",
            "COLUMN[=A,B,C]",
            convert=_rating,
        ),
        Flag("simultaneous", "With --rating: one key gave the choice and the rating.", type=bool),
    ),
    chosen_by="rating",
    how="--rating COLUMN",
)
