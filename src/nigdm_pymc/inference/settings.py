"""What a user asks of the sampler, and its limits."""

import importlib.util
from dataclasses import dataclass
from typing import Any, Literal

from ..support import limits
from ..support.arrays import Seed, generator
from ..support.cores import available_cores
from ..support.errors import InputError, choices, require_count
from ..support.limits import require_within
from .retry import FULL_DRAWS, MOST_RUNS, Length, first_round

type Draws = int | Literal["auto"]

SAMPLERS = ("auto", "walnuts", "nutpie", "numpyro", "pymc")


def least_draws(draws: Draws, chains: int) -> int:
    """The fewest draws that a fit can have, over all its chains."""
    return int(chains) * (first_round(chains) if draws == "auto" else int(draws))


def seed_number(random_seed: Seed) -> int:
    """The seed that a run records: the one given, or else one that is drawn."""
    rng = generator(random_seed)  # which refuses what is no seed
    return random_seed if isinstance(random_seed, int) else int(rng.integers(2**31))


@dataclass(frozen=True)
class Settings:
    """The arguments of `fit`, checked. `options` are its `sampler_options`."""

    draws: Draws
    tune: int | None
    chains: int
    cores: int | None
    target_accept: float | None
    sampler: str
    progressbar: bool
    options: dict[str, Any]
    retry: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.draws, str | None):
            require_count("draws", self.draws, 10, limits.DRAWS.most)
        elif self.draws != "auto":
            raise InputError(f"draws must be a whole number or 'auto', not {self.draws!r}.")
        require_count("chains", self.chains, 1, 64)
        if self.draws == "auto" and self.chains == 1:
            raise InputError(
                "draws='auto' samples until the chains agree, so it needs at least two. "
                "Run four chains, or give draws a number."
            )
        if self.tune is not None:
            require_count("tune", self.tune, 20, 1_000_000)
        if self.cores is not None:
            require_count("cores", self.cores, 1, 1024)
        accept = self.target_accept
        if accept is not None and not (isinstance(accept, float) and 0 < accept < 1):
            raise InputError(
                f"target_accept must lie between 0 and 1, such as 0.9, not {accept!r}."
            )
        if self.sampler not in SAMPLERS:
            raise InputError(
                f"There is no sampler {self.sampler!r}. {choices(self.sampler, SAMPLERS)}"
            )
        if self.sampler == "numpyro" and not importlib.util.find_spec("numpyro"):
            raise InputError("The sampler numpyro needs an extra: pip install 'nigdm-pymc[jax]'.")

    @property
    def used_cores(self) -> int:
        return self.cores or available_cores()

    def chosen_sampler(self, needs_pymc: str) -> str:
        """`needs_pymc` says why the compiled posterior will not do, if it will not."""
        obstacle = needs_pymc or ("sampler_options" if self.options else "")
        automatic = "nutpie" if obstacle else "walnuts"
        name = automatic if self.sampler == "auto" else self.sampler
        if name == "walnuts" and obstacle:
            raise InputError(f"The sampler walnuts does not take {obstacle}. Use sampler='nutpie'.")
        if name != "walnuts" and self.draws == "auto":
            why_not = f"and that does not take {obstacle}" if obstacle else f"not {name}"
            raise InputError(
                "draws='auto' needs the sampler walnuts, whose chains can go on where they "
                f"stopped, {why_not}. Give draws a number, such as 1000."
            )
        return name

    def length(self, draws: Draws, chains: int, size: int) -> Length:
        """For `size` estimated quantities."""
        first = least_draws(draws, chains) // chains
        room = limits.STORED_NUMBERS.most // (chains * size)
        require_within(
            limits.STORED_NUMBERS,
            chains * first * size,
            f"{chains} chains of {first:,} draws of {size:,} quantities make",
            "Ask for fewer draws.",
        )
        if draws == "auto":
            return Length(first, min(MOST_RUNS * FULL_DRAWS, room), auto=True)
        runs = MOST_RUNS if self.retry and first >= FULL_DRAWS else 1
        return Length(first, min(runs * first, room), auto=False)
