"""A learning rule from flags. It shares those of its task with the ready-made learners."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from ..models.registration import pairs
from ..support.errors import InputError

OF_THE_TASK = ("trial", "block", "options", "rewards", "feedback")
_UPDATE = '"Q=Q + speed * seen * (reward - Q)"'


def _number_or_name(text: str) -> float | str:
    with contextlib.suppress(ValueError):
        return float(text)
    return text


def rule_from_flags(
    update: Sequence[str] | None,
    initial: Sequence[str] | None,
    context: str | None,
    own: Mapping[str, Any],
) -> Any:
    """`own` has the flags of the families that were given."""
    from ..learning.arguments import Learning

    if "learner" in own:
        raise InputError(
            "--learner has a rule of its own, and takes no --update, --initial or --context. Leave "
            "out one or the other."
        )
    given = {"--update": update, "--initial": initial, "--trial": own.get("trial")}
    if missing := [name for name, value in given.items() if not value]:
        raise InputError(
            f"A learning rule needs {' and '.join(missing)} too, as in --update {_UPDATE} "
            "--initial Q=0.5 --trial trial."
        )
    starts = pairs("--initial", initial, "Q=0.5")
    return Learning(
        start={name: _number_or_name(text) for name, text in starts.items()},
        update=pairs("--update", update, _UPDATE),
        context=context,
        **{name: own[name] for name in OF_THE_TASK if name in own},
    )
