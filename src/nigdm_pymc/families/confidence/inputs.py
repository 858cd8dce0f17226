"""What the process takes on one trial, in the order that its kernel and its simulator know."""

from dataclasses import replace

from ...support.parameters import Parameter, some_of
from .parameters import CONFIDENCE, DECISION, VISIBILITY, gaps

SIDES = ("upper", "lower")
BEFORE_CRITERIA = {
    **some_of(DECISION, "a", "z", "v", "sv", "st"),
    # It is post_time if choice and rating are one key press.
    "delay": Parameter("delay", "time from decision to key, besides t", 0, ends="[)", neutral=0.0),
    **some_of(CONFIDENCE, "post_time", "weight"),
    **{name: replace(CONFIDENCE[name], neutral=0.0) for name in VISIBILITY},
    "time_power": CONFIDENCE["time_power"],
}


def of_criteria(ratings: int) -> dict[str, Parameter]:
    """The parameters that each response may have to itself."""
    return some_of(CONFIDENCE, "criteria") | gaps(ratings)


def own_inputs(ratings: int) -> dict[str, Parameter]:
    """The median and then each gap come as a pair, for the upper response and the lower."""
    pairs = {
        f"{name}_{side}": replace(parameter, name=f"{name}_{side}")
        for name, parameter in of_criteria(ratings).items()
        for side in SIDES
    }
    return BEFORE_CRITERIA | pairs
