"""A diffusion that goes on after the decision, and ends in a rating."""

import functools
from dataclasses import dataclass

from ...likelihood.lapses import with_lapses
from ...likelihood.ranges import ST
from ...likelihood.responses import BOUNDARIES, Responses
from ...likelihood.ridge import Ridge
from ...support.parameters import Parameter
from ..diffusion.process import BoundedProcess
from . import kernel
from .draws import draw_rated
from .inputs import own_inputs
from .ridge import ridge_of


@dataclass(frozen=True)
class ConfidenceProcess(BoundedProcess):
    ratings: int
    delay: str | None = None
    ridge_length: float = 1.0

    name = "Confidence"
    noun = "confidence"
    widths = (ST,)
    signed = "v"
    kernel = kernel.KERNEL
    draws = with_lapses(draw_rated, BOUNDARIES.codes, width=3, is_rated=True)

    @property
    def responses(self) -> Responses:  # type: ignore[override]
        return BOUNDARIES._replace(ratings=self.ratings)

    @property
    def ridge(self) -> Ridge:  # type: ignore[override]
        return ridge_of(self.ratings, self.delay is not None)

    @functools.cached_property
    def own(self) -> dict[str, Parameter]:  # type: ignore[override]
        return own_inputs(self.ratings)
