"""The claims of Moens & Zénon (2019, appendix F), as closed forms and as experiments.

These functions take the paper's parameters: a `Belief` about drift and squared noise, and a
threshold `a` on the same scale.
"""

from .closed_forms import (
    choice_probability,
    laplace_transform,
    lower_probability,
    lower_probability_gradient,
    thompson_probability,
)
from .experiment import Equivalence, equivalence
from .race import race_probabilities, thompson_probabilities
from .walk import reward_walk, simulate_reward_walk

__all__ = [
    "Equivalence",
    "choice_probability",
    "equivalence",
    "laplace_transform",
    "lower_probability",
    "lower_probability_gradient",
    "race_probabilities",
    "reward_walk",
    "simulate_reward_walk",
    "thompson_probabilities",
    "thompson_probability",
]
