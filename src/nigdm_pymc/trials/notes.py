"""What the reader settled about a table, which it leaves in the table's `attrs`.

The notes let a second reading accept, in silence, what the first has settled. Their names are the
keys in `attrs`, which saved fits hold too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd


@dataclass(frozen=True)
class Notes:
    labels: tuple[str, ...] = ()  # of the responses, by rising code, if they had any
    sources: tuple[str, ...] = ()  # the observed columns, which must not pass for predictors
    slow_times: tuple[float, ...] = ()  # as `units.slow_times` describes them
    case_matters: tuple[str, ...] = ()  # the columns in which labels differ only by case
    checked: bool = False  # `read_trials` gave the table
    choices: tuple[str, ...] = ()  # the labels again, if the codes are 1 to K
    rt_range: Sequence[float] | None = None  # the cut-offs of a query, in seconds

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Self:
        attrs = frame.attrs
        return cls(
            labels=_items(attrs.get("labels")),
            sources=_items(attrs.get("sources")),
            slow_times=_items(attrs.get("slow_times")),
            case_matters=_items(attrs.get("case_matters")),
            checked=bool(attrs.get("checked")),
            choices=_items(attrs.get("choices")),
            rt_range=attrs.get("rt_range"),  # not copied, since it may be `CutOffs`
        )

    def on(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The table with these notes in place of its own. Its other `attrs` stay."""
        own = {
            "labels": self.labels,
            "sources": list(self.sources),
            "slow_times": list(self.slow_times),
            "case_matters": list(self.case_matters),
            "checked": self.checked,
            "choices": self.choices,
            "rt_range": self.rt_range,
        }
        others = {key: value for key, value in frame.attrs.items() if key not in own}
        return with_attrs(frame, others | {key: value for key, value in own.items() if value})

    @property
    def codes(self) -> Sequence[int]:
        """Those of the responses, in the order of the labels."""
        return range(1, len(self.choices) + 1) if self.choices else (-1, 1)


def with_notes(frame: pd.DataFrame, **changes: Any) -> pd.DataFrame:
    return replace(Notes.of(frame), **changes).on(frame)


def with_attrs(frame: pd.DataFrame, attrs: Mapping[Any, Any]) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    frame.attrs = dict(attrs)
    return frame


def _items(value: object) -> tuple[Any, ...]:
    """JSON, in a saved fit or a Parquet file, turns a tuple into a list."""
    return tuple(value) if isinstance(value, list | tuple) else ()
