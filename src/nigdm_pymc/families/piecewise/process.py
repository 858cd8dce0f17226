"""The diffusion in stages as a `Process`."""

from dataclasses import dataclass

from ...likelihood.lapses import with_lapses
from ...likelihood.ranges import ST
from ...likelihood.responses import BOUNDARIES
from ..diffusion.process import BoundedProcess
from . import kernel
from .draws import draw_staged


@dataclass(frozen=True)
class StagedProcess(BoundedProcess):
    """A trial's list has each stage's drift and duration in turn. The last stage goes on."""

    name = "Piecewise"
    responses = BOUNDARIES._replace(tails_are_pooled=True)
    own = kernel.INPUTS
    widths = (ST,)
    signed = "v"
    cornered = ("t", "st", "duration")
    kernel = kernel.KERNEL
    draws = with_lapses(draw_staged, BOUNDARIES.codes)


STAGED = StagedProcess()
