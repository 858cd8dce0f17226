"""A regression's terms as JSON, so that a saved fit needs no library to give its columns again."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .design_matrix import SavedTerm
from .formula import Formula, reading
from .regression import Regression
from .tokens import in_backticks


def as_json(terms: Sequence[SavedTerm]) -> list[dict[str, Any]]:
    return [
        {
            "factors": [
                {
                    "name": factor.name,
                    "value": factor.written(in_backticks),
                    "all_levels": all_levels,
                }
                for factor, all_levels in term.factors
            ],
            "width": term.width,
        }
        for term in terms
    ]


def terms_record(regression: Regression) -> list[Any]:
    """The fixed effects, and then those of each random-effect term."""
    return [as_json(design.saved) for design in regression.designs]


def terms_from(record: Sequence[Any], formula: Formula, trials: pd.DataFrame) -> list[Any]:
    def term(factors: list[Any], width: int | None) -> SavedTerm:
        read = ((formula.read(f["value"], f["name"], trials), f["all_levels"]) for f in factors)
        return SavedTerm(tuple(read), width)

    with reading("a saved fit", formula.text):
        return [[term(**each) for each in design] for design in record]
