"""What the compiled sums do to a block of rows: run the process, and add tails up to events."""

import math
from typing import NamedTuple

from ..compiled.elementary import smaller
from ..compiled.jit import Block, inline, step
from ..support.arrays import Floats
from .block import LOG_ZERO
from .contaminants import mix_fast_guesses, mix_omissions
from .lapses import evaluate_block, scale_rated


class Kernel(NamedTuple):
    """A compiled process, and where its special inputs lie in a block of trials."""

    address: int  # these four are `Process.compiled`
    inputs: int
    responses: int
    ratings: int
    share: int  # the input of a width that is given as a share of its widest, or −1,
    centre: int  # and that of its centre, which lies between 0 and 1
    all_inputs: int  # the process's inputs, and after them the contaminants that the model has
    omission: int  # the inputs of these two, or −1
    fast_guess: int
    has_lists: int  # 1 if each trial has a list, which lies in the point


@step
def evaluate_rows(kernel: Kernel, b: Block, count: int, side: int) -> None:
    """Run the process, and mix in the contaminants.

    A width that is given as a share of its widest is share·2·min(centre, 1 − centre). It is
    converted before the process runs, and the chain rule takes its partial back afterwards.
    """
    share = kernel.share
    centre = kernel.centre
    if share >= 0:  # the fast twin of `Width.widest`
        for i in range(count):
            b.inputs[share, i] *= 2.0 * smaller(b.inputs[centre, i], 1.0 - b.inputs[centre, i])
    evaluate_block(b, count, side, kernel.address, kernel.inputs, kernel.responses, kernel.ratings)
    if share >= 0:
        for i in range(count):
            x = b.inputs[centre, i]
            margin, slope = (x, 1.0) if x < 0.5 else (1.0 - x, -1.0)
            b.partials[centre, i] += b.partials[share, i] * b.inputs[share, i] * slope / margin
            b.partials[share, i] *= 2.0 * margin
    if kernel.fast_guess >= 0:
        scale_rated(b, count, side, kernel.ratings, 1.0)
        mix_fast_guesses(b, count, side, kernel.inputs, kernel.fast_guess, 1.0 / kernel.responses)
        scale_rated(b, count, side, kernel.ratings, -1.0)
    if kernel.omission >= 0:
        mix_omissions(b, count, kernel.omission)


@inline
def log_event(b: Block, first: int, terms: int, sign: Floats, weight: float) -> float:
    """The log of the signed sum of the tails from row `first` on.

    It sets each row's `row_adjoint`, the partial of `weight` times that logarithm in the row's
    `log_f`, which is weight·sign·f/Σ sign·f.
    """
    largest = LOG_ZERO
    total = 0.0
    for i in range(first, first + terms):
        largest = b.log_f[i] if b.log_f[i] > largest else largest
    for i in range(first, first + terms):
        b.row_adjoint[i] = sign[i] * math.exp(b.log_f[i] - largest)
        total += b.row_adjoint[i]
    for i in range(first, first + terms):
        b.row_adjoint[i] *= weight / total
    return largest + math.log(total) if total > 0.0 else -math.inf
