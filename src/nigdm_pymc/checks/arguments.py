"""The first argument of a check or a figure."""

from ..errors import InputError
from ..models.base import BaseModel
from ..models.fit import Fit


def require_fit(fit: object) -> None:
    if not isinstance(fit, Fit):
        raise InputError(f"Give a fit, not a {type(fit).__name__}. Use model.fit() or load().")


def model_of(source: object) -> BaseModel:
    model = source.model if isinstance(source, Fit) else source
    if not isinstance(model, BaseModel):
        raise InputError(
            f"Give a fit, or a model for a check of its priors, not a {type(source).__name__}."
        )
    return model
