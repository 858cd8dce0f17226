"""The conflict model as a `Process`."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ...compiled.jit import link
from ...likelihood.lapses import with_guesses
from ...likelihood.ranges import ST
from ...support.arrays import Tensor
from ...support.errors import InputError
from ..diffusion.parameters import BOUNDARIES
from ..diffusion.process import BoundedProcess
from . import trial, walk
from .factor import FACTOR

_LACKING = {"sn": "precision", "sz": "start"}


@dataclass(frozen=True)
class ConflictProcess(BoundedProcess):
    name = "Conflict"
    own = trial.INPUTS
    limits = (trial.SHARPEST,)
    widths = (ST,)
    signed = "v"
    kernel = trial.KERNEL
    graph_is_large = True
    draws = with_guesses(walk.draw_conflict, BOUNDARIES.codes)

    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        from .graph import conflict

        return conflict(p, side)

    def compiled(self) -> tuple[int, int, int]:
        link()
        FACTOR.load()  # only now, so that other models never wait for the solver to compile
        return super().compiled()


CONFLICT = ConflictProcess()


def refuse_variation(given: Mapping[str, Any]) -> None:
    """The NIGDM's `sn` and `sz` may be named, but only as 0."""
    for name in _LACKING:
        if not (isinstance(value := given.get(name, 0), Real) and value == 0):
            raise InputError(
                f"{name} cannot be used with a pulse, because every {_LACKING[name]} would need "
                f"its own solution of the model's equations. Leave out {name}. sv and st do work, "
                f"and a model without a pulse can have {name}."
            )
