"""The diffusion in time as a `Process`."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...likelihood.lapses import with_lapses
from ...likelihood.ranges import ST
from ...likelihood.responses import BOUNDARIES
from ...support.arrays import Tensor
from ..diffusion.process import BoundedProcess
from . import kernel
from .draws import draw_dynamic


@dataclass(frozen=True)
class DynamicProcess(BoundedProcess):
    """A trial's list holds the formulas of its drift and its boundaries. See kernel.py."""

    name = "Dynamic"
    own = kernel.INPUTS
    widths = (ST,)
    signed = "v"
    kernel = kernel.KERNEL
    draws = with_lapses(draw_dynamic, BOUNDARIES.codes)

    def typical_time(self, p: Mapping[str, Tensor]) -> Tensor:
        """Early enough for nearly any boundaries to be still apart."""
        return 0.1


DYNAMIC = DynamicProcess()
