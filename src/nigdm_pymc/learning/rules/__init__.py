"""One file for each learning rule. Its `LEARNER` is found by the name of the file."""

import importlib
import pkgutil

from ...errors import InputError, choices
from ..learner import Learner


def learner_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def find_learner(name: object) -> Learner:
    if name not in (known := learner_names()):
        raise InputError(f"There is no learner {name!r}. {choices(name, known)}")
    learner: Learner = importlib.import_module(f".{name}", __name__).LEARNER
    return learner
