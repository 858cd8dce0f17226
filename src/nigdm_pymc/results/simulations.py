"""The first argument of a check or a figure."""

from collections.abc import Iterator
from typing import Any

from ..specification.design import Design
from ..specification.simulation import from_prior
from ..support.arrays import Seed, Values, generator
from ..support.errors import InputError
from .base_fit import BaseFit
from .fit import Fit, Specified
from .pymc_fit import NO_FORMULAS

FIT_SOURCES = (
    "Use model.fit() or load(), for a model of this package, and "
    "from_pymc(model, idata, trials) for a PyMC model of your own."
)


def _is_foreign_model(given: object) -> bool:
    return type(given).__name__ == "Model" and not isinstance(given, Specified)


def kind_of(given: object) -> str:
    """A value's type. PyMC and Bambi have a `Model` too, so theirs come with their name."""
    library = type(given).__module__.partition(".")[0]
    name = type(given).__name__
    return f"{library}.{name}" if _is_foreign_model(given) else name


def other_model_hint(given: object) -> str:
    """What to add if the value is a model of another library."""
    if not _is_foreign_model(given):
        return ""
    return (
        " Give the model that nigdm.Model(...) or the like returns, and not its "
        "pymc_model. For a PyMC model of your own, from_pymc(model, idata, trials) gives a fit, "
        "and pm.sample_prior_predictive its prior predictions."
    )


def require_any_fit(given: object) -> None:
    """Refuse all but a fit, which may be one from `from_pymc`."""
    if not isinstance(given, BaseFit):
        raise InputError(f"Give a fit, not a {kind_of(given)}. {FIT_SOURCES}")


def require_fit(given: object) -> Fit[Any]:
    """Refuse all but the fit of a model of formulas."""
    require_any_fit(given)
    if not isinstance(given, Fit):
        raise InputError(NO_FORMULAS)
    return given


def design_of(source: object) -> Design:
    """The trials and the task of a fit or a model. Anything else is refused."""
    if not isinstance(source, BaseFit | Specified):
        raise InputError(
            f"Give a fit, or a model for a check of its priors, not a {kind_of(source)}."
            f"{other_model_hint(source)}"
        )
    return source.design if isinstance(source, BaseFit) else source.spec


def simulations(source: BaseFit | Specified, count: int, random_seed: Seed) -> Iterator[Values]:
    """Sets of the trials' outcomes, from a fit's posterior or a model's priors."""
    rng = generator(random_seed)
    if isinstance(source, BaseFit):
        return source.simulated(source.some_vectors(count, rng), rng)
    source.require_unedited("the prior predictive")
    return from_prior(source.spec, count, rng)
