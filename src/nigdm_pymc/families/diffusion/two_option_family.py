"""The family of a choice between two options, each with an NIG belief about its reward."""

from dataclasses import dataclass

from ...specification.family import Numbers
from ...support.parameters import parameters_named
from .family import BetweenBoundaries
from .parameters import TWO_OPTION_INPUTS
from .process import TWO_OPTION


@dataclass(frozen=True)
class TwoOptionFamily(BetweenBoundaries):
    """Users reach it as the NIG learner's decision, and as the distribution `TwoOptionNIGDM`."""

    kind = "TwoOptionModel"
    process = TWO_OPTION
    varies_by_subject = ("rate", "a", "t")
    parameters = TWO_OPTION_INPUTS | parameters_named("t", "lapse")

    def title(self, fixed: Numbers) -> str:
        return "the two-option Normal-Inverse-Gamma diffusion model"
