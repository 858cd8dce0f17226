"""The tables of several files as one, with a type for each column."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from ..support.arrays import Indices
from ..support.columns import find_column, folded, free_name, matching, quoted
from ..support.errors import InputError, notify
from . import bids
from .cell_values import as_text, numbers, with_columns
from .column_types import typed_columns, with_plain_numbers, without_spreadsheet_errors
from .formats.table import Table
from .keys import first_presses, require_second_response, with_space_bar
from .notes import Notes
from .query import Synonyms
from .read_options import OptionNeeded, Options
from .sources import file_labels
from .spellings import tidy_labels
from .value_labels import with_value_labels


@dataclass(frozen=True)
class Joined:
    """The rows of all tables, where they came from, and how the user asked to read them."""

    frame: pd.DataFrame
    tables: list[Table]
    options: Options
    rt: str
    response: str | None  # signed times need none
    untyped: list[str]  # the columns that were text in their files
    synonyms: Synonyms

    @property
    def earlier(self) -> Notes:
        """What a first reading of the same trials settled."""
        return Notes.of(self.tables[0].frame) if len(self.tables) == 1 else Notes()

    def locate(self, position: int) -> str:
        """Where the user finds a row."""
        for table in self.tables:
            if position < len(table.frame):
                break
            position -= len(table.frame)
        return f"{table.row_word} {table.frame.index[position]} of {table.source}"

    def parts(self, positions: pd.Index) -> dict[str, slice]:
        """For each source, the stretch of these rows that came from it."""
        lengths = [len(table.frame) for table in self.tables]
        ends = np.searchsorted(positions, np.cumsum([0, *lengths]))
        return {
            table.source: slice(start, end)
            for table, (start, end) in zip(self.tables, pairwise(ends), strict=True)
        }


def join(tables: list[Table], options: Options) -> Joined:
    """All rows in order. Types are settled after joining, so a code means the same in each file."""
    times, responses = _needed_columns(tables, options)
    tables, options, synonyms = with_value_labels(tables, options)
    rt = times[0]
    response = responses[0] if all(responses) else None
    if rt == response:
        raise InputError(f"The column '{rt}' cannot be both the time and the response.")
    frame, untyped = _in_order(tables)
    if len(tables) > 1:
        _require_one_spelling(frame, times)
        _require_one_spelling(frame, [name for name in responses if name])
    owners = _owners(tables)
    layout = bids.columns_of(tables, list(frame.columns), options)
    texts = {name: layout[name].take(owners).set_axis(frame.index) for name in layout.columns}
    texts |= without_spreadsheet_errors(frame)
    texts |= first_presses(with_columns(frame, texts), rt, response)
    frame = with_columns(frame, texts)
    if response is not None:
        frame = with_space_bar(frame, rt, response, options)
        require_second_response(frame[response], frame[rt], options)
    columns, untyped = typed_columns(frame, list(dict.fromkeys([*untyped, *texts])), rt, options)
    origins = _origins(tables, owners, list(frame.columns))
    frame = with_plain_numbers(with_columns(frame, columns | origins))
    return Joined(frame, tables, options, rt, response, untyped, synonyms)


def join_as_given(tables: list[Table], options: Options, column: str) -> Joined:
    """The same for rows that are no trials, and have no responses to make sense of."""
    frame, untyped = _in_order(tables)
    texts = without_spreadsheet_errors(frame)
    frame = with_columns(frame, texts)
    columns, untyped = typed_columns(frame, [*dict.fromkeys([*untyped, *texts])], column, options)
    origins = _origins(tables, _owners(tables), list(frame.columns))
    frame = with_plain_numbers(with_columns(frame, columns | origins))
    frame, _ = tidy_labels(frame, "", (), False, untouched=())
    return Joined(frame, tables, options, column, None, untyped, {})


def _in_order(tables: list[Table]) -> tuple[pd.DataFrame, list[str]]:
    """All rows, and the columns that are still text."""
    if len(tables) > 1:
        return _stack(tables)
    frame = tables[0].frame.reset_index(drop=True)
    return frame, list(frame.columns) if tables[0].untyped else []


def _require_one_spelling(frame: pd.DataFrame, spellings: list[str]) -> None:
    found = frame.columns.intersection(spellings)
    if len(found) > 1:
        raise InputError(
            f"The files differ in which of the columns {quoted(sorted(found))} they "
            "have, and some have both. Give the column one name in all of them."
        )


def _owners(tables: list[Table]) -> Indices:
    """For each row, the index of the table that it came from."""
    return np.repeat(np.arange(len(tables)), [len(table.frame) for table in tables])


def _origins(tables: list[Table], owners: Indices, taken: list[str]) -> dict[str, pd.Index]:
    """The columns that say which file and which sheet a trial is from."""
    columns = {}
    codes, paths = pd.factorize(pd.Series([table.path for table in tables]))
    if len(paths) > 1:
        name = free_name("source_file" if "file" in taken else "file", taken)
        labels = file_labels([Path(os.path.abspath(path)) for path in paths])
        columns[name] = pd.Index(labels).take(codes[owners])
        notify(f"Read {len(paths):,} files. The column '{name}' says which one a trial is from.")
    sheets = [table.sheet for table in tables]
    if any(sheets):
        name = free_name("sheet", taken)
        columns[name] = pd.Index(sheets, dtype="str").take(owners)
        notify(f"The column '{name}' says which of {quoted(sheets, 3)} a trial is from.")
    return columns


def _needed_columns(tables: list[Table], options: Options) -> tuple[list[str], list[str | None]]:
    """How each table spells the time and the response."""
    try:
        times = [_needed_column(table, options.rt, "response time", "rt") for table in tables]
        pairs = zip(tables, times, strict=True)
        return times, [_response_column(table, rt, options) for table, rt in pairs]
    except OptionNeeded as error:
        whole = [table.source for table in tables if options.found_in(table.frame.columns)]
        if not 0 < len(whole) < len(tables):
            raise
        raise OptionNeeded(
            f"{error} But {whole[0]} has it, so the files differ. Give the column one name in all "
            "of them, or read each kind by itself and join the tables with pandas.concat."
        ) from None


def _needed_column(table: Table, name: str, role: str, option: str, hint: str = "") -> str:
    try:
        return find_column(table.frame, name, role)
    except InputError as error:
        where = f"{table.source}: " if table.path else ""
        raise OptionNeeded(f"{where}{error} Name it with {option}= (--{option}).{hint}") from None


def _response_column(table: Table, rt: str, options: Options) -> str | None:
    hint = ""
    if not matching(options.response, list(table.frame.columns)):
        if options.signed and options.response == "response" and not options.named:
            return None
        if not options.signed and (numbers(table.frame[rt]) < 0).any():
            hint = (
                f" Some times in '{rt}' are negative. Only if the sign is the response, say so "
                "with signed=True (--signed): every positive time is then the upper boundary."
            )
    return _needed_column(table, options.response, "response", "response", hint)


def _stack(tables: list[Table]) -> tuple[pd.DataFrame, list[str]]:
    """Tables one under another, with each column under the spelling that came first."""
    kinds: dict[str, list[str]] = {}
    frames = []
    for table in tables:
        frame = table.frame.rename(columns=_respelt(list(table.frame.columns), kinds))
        frames.append(frame)
        for name, dtype in frame.dtypes.items():
            kind = "number" if dtype.kind in "iuf" else str(dtype)
            kinds.setdefault(str(name), []).append("text" if table.untyped else kind)
    if partial := [name for name, found in kinds.items() if len(found) < len(frames)]:
        notify(f"Some files lack {quoted(partial)}. Their trials have no value there.")
    untyped = [name for name, found in kinds.items() if "text" in found or len(set(found)) > 1]
    for frame in frames:
        for name in frame.columns.intersection(untyped):
            frame[name] = as_text(frame[name])
    joined = pd.concat(frames, ignore_index=True)
    return joined.astype(dict.fromkeys(untyped, "str")), untyped


def _respelt(own: list[str], earlier: Collection[str]) -> dict[str, str]:
    """The earlier spelling of each of a table's names, where just one of them can be meant."""
    spare = {folded(name): name for name in earlier if name not in own}
    renamed = {}
    for name in own:
        spelling = spare.get(folded(name))
        if spelling is not None and name not in earlier and len(matching(spelling, own)) == 1:
            renamed[name] = spelling
    return renamed
