"""The NIGDM and the two-option model, each as a `Process`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from ...compiled.jit import Symbol
from ...likelihood.lapses import with_lapses
from ...likelihood.process import Process
from ...likelihood.ranges import ST
from ...likelihood.responses import BOUNDARIES
from ...likelihood.windows import LEAST_CELL
from ...support.arrays import Tensor
from . import exact, nigdm_kernel, rules, two_option
from .nigdm_kernel import NIGDM_INPUTS, SZ
from .two_option import ALPHAS, TWO_OPTION_INPUTS


class BoundedProcess(Process):
    """What the processes share whose evidence ends at one of two boundaries."""

    responses = BOUNDARIES
    noun = "diffusion"

    def first_values(self, median: float, slowest: float) -> Mapping[str, float]:
        """An `a` and a `collapse` that suit the median and the slowest time."""
        # With no drift the mean time is a²/4. The boundaries must outlast every decision.
        return {"a": 2.2 * math.sqrt(median), "collapse": 0.3 / slowest}

    def typical_time(self, p: Mapping[str, Tensor]) -> Tensor:
        """About the mean decision time with no drift, which collapse shortens."""
        mean = p["a"] ** 2 / 4  # with no drift
        return mean / (1 + p.get("collapse", 0.0) * mean)


@dataclass(frozen=True)
class NigdmProcess(BoundedProcess):
    """The diffusion whose drift and noise are drawn from one NIG on each trial."""

    name = "NIGDM"
    own = NIGDM_INPUTS
    widths = (ST, SZ)
    signed = "v"
    least_cell = LEAST_CELL
    graph_serves_jax = True
    kernel = nigdm_kernel.KERNEL
    draws = with_lapses(exact.draw_nigdm, BOUNDARIES.codes, width=4)

    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        """The definition in PyTensor, which is imported only now."""
        from .trial_graph import nigdm

        return nigdm(p, side)


@dataclass(frozen=True)
class TwoOptionProcess(BoundedProcess):
    """The diffusion whose drift and noise come from the beliefs about two options."""

    quick: bool = False  # the rule over the options' share of the variance has fewer nodes

    name = "TwoOptionNIGDM"
    own = TWO_OPTION_INPUTS
    constraints = (ALPHAS,)
    widths = (ST,)
    graph_serves_jax = True
    draws = with_lapses(exact.draw_two_option, BOUNDARIES.codes, width=4)

    @property
    def kernel(self) -> Symbol:  # type: ignore[override]
        """The kernel with the quick rule or the fine one."""
        return two_option.QUICK_KERNEL if self.quick else two_option.KERNEL

    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        """The definition in PyTensor, which is imported only now."""
        from .trial_graph import two_options

        return two_options(p, side, rules.QUICK_SHARE_NODES if self.quick else rules.SHARE_NODES)

    def for_fitting(self) -> Self:
        """The same with the quick rule, which is enough for a posterior."""
        return replace(self, quick=True)


NIGDM = NigdmProcess()
TWO_OPTION = TwoOptionProcess()
