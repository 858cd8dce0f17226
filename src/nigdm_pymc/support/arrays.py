"""Arrays and seeds, as every folder takes them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError, require_count

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Tensor = Any  # a PyTensor variable
type Values = dict[str, Floats]
type Simulator = Callable[[Values, np.random.Generator], Values]  # parameters → outcomes
type Seed = int | np.random.Generator | None

_BATCH_VALUES = 2_000_000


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


def interval(values: Floats, prob: float = 0.95) -> dict[str, Floats]:
    """Statistics of draws that lie along the first axis. Intervals are equal-tailed."""
    if not (isinstance(prob, float) and 0 < prob < 1):
        raise InputError(f"prob must lie between 0 and 1, such as 0.95, not {prob!r}.")
    constant = (values == values[0]).all(axis=0)  # which may be infinite
    varying = np.where(constant, 0.0, values)
    ends = np.quantile(varying, [0.5, (1 - prob) / 2, (1 + prob) / 2], axis=0)
    mean, median, lower, upper = np.where(constant, values[0], [varying.mean(axis=0), *ends])
    return {
        "mean": mean,
        "median": median,
        "sd": varying.std(axis=0, ddof=1),
        "lower": lower,
        "upper": upper,
    }


def batches[T: np.generic](rows: NDArray[T], width: int) -> list[NDArray[T]]:
    """The rows in parts that take little memory, if each row grows to `width` numbers."""
    return np.array_split(rows, min(len(rows), 1 + len(rows) * width // _BATCH_VALUES))


def check_shapes(arrays: Mapping[str, Floats]) -> None:
    try:
        np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise InputError(f"These shapes do not broadcast: {shapes}.") from None
