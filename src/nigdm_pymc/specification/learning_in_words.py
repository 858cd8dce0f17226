"""What a printed model and a paper's methods say of a written rule."""

from ..learning.learning_map import LearningMap
from ..support.errors import counted, listing
from .family_records import Description
from .specification import Specification


def _by_response(columns: tuple[str, ...], labels: tuple[str, ...]) -> str:
    return listing(f"{column} for '{text}'" for column, text in zip(columns, labels, strict=True))


def _task(learning: LearningMap) -> list[str]:
    history = learning.history
    bandit = history.bandit
    labels = history.task.labels
    each = f", one for each {' and '.join(bandit.runs)}" if bandit.runs else ""
    options = f"named by {_by_response(bandit.options, labels)}" if bandit.options else ""
    context = f", apart for each {bandit.context}" if bandit.context else ""
    lines = [
        f"learning runs through {counted(len(history.options), 'sequence')}{each}",
        f"the options are {options or 'the responses'}{context}",
    ]
    if bandit.rewards:
        seen = "every option's reward" if bandit.sees_all else "only the chosen option's reward"
        columns = bandit.rewards[0]
        if len(bandit.rewards) > 1:
            columns = _by_response(bandit.rewards, labels)
        lines.append(f"{seen} is seen ({columns})")
    return lines


def description(spec: Specification) -> Description:
    """The family's, with any rule that the user wrote."""
    title, lines, methods = spec.family.describe(spec)
    learning = spec.learning
    if learning is None or (written := learning.learner.written) is None:
        return Description(title, lines, methods)
    task = _task(learning)
    starts = {n: x if isinstance(x, str) else f"{x:g}" for n, x in written.start.items()}
    rules = [f"{n} starts at {starts[n]}, and becomes {x}" for n, x in written.update.items()]
    sentences = [
        f"In this model {'; '.join(task)}.",
        f"After each trial, every option was updated from its old values: {'; '.join(rules)}.",
    ]
    return Description(f"{title} with learning", [*lines, *task, *rules], [*methods, *sentences])
