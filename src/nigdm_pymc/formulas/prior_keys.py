"""Which of the user's priors applies to a coefficient, and the key that says so."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..support.errors import InputError, UnusedKeys, choices
from .priors import MEANS, Prior, parse_prior, remark_of

AT_MEANS = "_at_means"


@dataclass(frozen=True)
class Choice:
    """Given under `key`, the prior means the same again. `variable` is the key of its term."""

    prior: Prior
    variable: str
    element: str
    is_default: bool
    source: str | None  # the user's key that it came from
    at_zero: bool = False  # it stands where the predictors are 0, and that matters

    @property
    def key(self) -> str:
        return self.variable + self.element


class GivenPriors:
    """The argument `priors`, and the keys that the model turns out to have."""

    def __init__(self, given: Mapping[str, object]) -> None:
        self._given = dict(given)
        self._known = dict[str, bool]()  # and whether to suggest each

    def choose(
        self, name: str, element: str, default: Prior | None, moves: bool, own_units_key: str = ""
    ) -> Choice:
        """`moves` says that the coefficient differs between 0 and the predictors' means.

        Without a `default` the user must give a prior.
        """
        pairs = [(name + part, name + AT_MEANS + part) for part in dict.fromkeys([element, ""])]
        for at_zero, at_means in pairs[::-1]:
            if at_zero in self._given and at_means in self._given:
                raise InputError(f"There are priors for both {at_zero} and {at_means}. Keep one.")
            self._known |= {at_zero: True, at_means: moves or self._known.get(at_means, False)}
        keys = [key for pair in pairs for key in pair]
        if own_units_key:
            keys.append(own_units_key)
            self._known[own_units_key] = True
        if default and moves and not default.own_units:
            default = dataclasses.replace(default, at=MEANS)
        key = next((key for key in keys if key in self._given), None)
        prior = default
        if key is not None:
            prior = self._parsed(key, key == own_units_key, moves and key in dict(pairs).values())
        if prior is None:
            wanted = own_units_key or name
            raise InputError(
                f"{wanted} needs a prior, since a parameter that you define has no default. Give "
                f'one for the values that you expect, as in priors={{"{wanted}": "Normal(0, 1)"}} '
                f'(--prior "{wanted}=Normal(0, 1)"). If you meant only arithmetic on columns, with '
                "nothing to estimate, write that in the formula that uses it."
            )
        if (prior.family == "LKJ") != (default is not None and default.family == "LKJ"):
            raise InputError(
                f"The prior for {key} is {prior}. Correlations take LKJ, and only they."
            )
        is_default = default is not None and prior.resembles(default)
        if prior.own_units:
            return Choice(prior, own_units_key, "", is_default, key)
        variable = name + AT_MEANS if prior.at else name
        return Choice(prior, variable, element, is_default, key, moves and not prior.at)

    def _parsed(self, key: str, own_units: bool, at_means: bool) -> Prior:
        given = self._given[key]
        if isinstance(given, Prior):
            return given
        prior = parse_prior(key, given, own_units)
        return dataclasses.replace(prior, at=MEANS) if at_means else prior

    def check_keys(self) -> None:
        unknown = [key for key in self._given if key not in self._known]
        if unknown:
            known = choices(unknown[0], (key for key, shown in self._known.items() if shown))
            message = f"There is a prior for '{unknown[0]}', which is not estimated. {known}"
            raise UnusedKeys.of("priors", unknown, message)

    def check_remarks(self, remarks: Iterable[tuple[Choice, str]]) -> None:
        """A remark that was copied with a prior must be true of it, since it changes nothing."""
        true = defaultdict(list)
        for choice, remark in remarks:
            true[choice.source].append(remark)
        for key, text in self._given.items():
            copied = remark_of(text)
            if true[key] and not any(remark.startswith(copied) for remark in true[key]):
                raise InputError(
                    f"The prior for {key} ends in '{copied}', which does not hold for that key in "
                    "this model. Give only the distribution, under the key that print(model) shows."
                )


def chosen_priors(choices: Iterable[Choice]) -> dict[str, Prior]:
    """The priors that are not defaults, under one key for a term whose elements share one."""
    terms = defaultdict(list)
    for choice in choices:
        terms[choice.variable].append(choice)
    return {
        variable if all(other.prior == choice.prior for other in own) else choice.key: choice.prior
        for variable, own in terms.items()
        for choice in own
        if not choice.is_default
    }
