"""Arrays and seeds, as every folder takes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, require_count

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Tensor = Any  # a PyTensor variable
type Values = dict[str, Floats]
type Seed = int | np.random.Generator | None


def as_numbers(name: str, value: Any) -> Floats:
    try:
        return np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number or an array of numbers.") from None


def position(bad: Any) -> str:
    """Where the first bad entry is, to end a sentence."""
    return f" at position {np.flatnonzero(bad)[0]}" if np.ndim(bad) else ""


def generator(random_seed: Seed) -> np.random.Generator:
    """The generator for a seed. A generator is used as it is, and so moves on."""
    if isinstance(random_seed, int | float):
        require_count("The seed", random_seed, 0, 2**63 - 1)
    try:
        return np.random.default_rng(random_seed)
    except (TypeError, ValueError):
        raise InputError(
            f"random_seed must be a whole number or a NumPy Generator, not {random_seed!r}."
        ) from None
