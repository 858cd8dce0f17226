"""A table that goes with the trials, such as one of fixations. It is read as they are."""

from ..support.columns import find_column
from ..support.errors import InputError
from .joining import Joined, join_as_given
from .read_options import OptionNeeded, Options
from .sources import Source, read_tables


def read_other_table(source: Source, column: str, role: str) -> Joined:
    """`column` is one that it must have, by which its header or its sheet is found.

    The result's `rt` is that column, as the table spells it.
    """
    options = Options(rt=column, signed=True)
    try:
        tables, _ = read_tables(source, options)
    except OptionNeeded as error:
        raise InputError(
            f"No table with the {role} column '{column}' could be read from {source}. Check that "
            f"name, or read the table with pandas and give the DataFrame. As trials: {error}"
        ) from None
    spellings = []
    for table in tables:
        try:
            spellings.append(find_column(table.frame, column, role))
        except InputError as error:
            raise InputError(f"In {table.source}: {error}") from None
    return join_as_given(tables, options, spellings[0])
