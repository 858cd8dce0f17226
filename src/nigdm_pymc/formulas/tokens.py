"""The words of a formula, a hypothesis, a query or a `by=`."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from ..support import limits
from ..support.columns import matching
from ..support.errors import InputError
from ..support.limits import Limit, require_within

BACKTICKS = "Put an unusual name in `backticks`"

# The kinds of token. The first four are also the leaves of a parsed expression.
QUOTED = "quoted"  # a name in backticks
LABEL = "label"
NUMBER = "number"
NAME = "name"
KEYWORD = "keyword"
SIGN = "sign"
OTHER = "other"

_KEYWORD = r"(?i:and|or|not|in|is)(?![\w.])"
_WORD = r"\w[\w.]*"
_PATTERNS = {
    QUOTED: r"`[^`]+`",
    LABEL: r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|'[^']*'|"[^"]*\"""",
    NUMBER: r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?![\w.])",
    KEYWORD: _KEYWORD,
    NAME: rf"{_WORD}(?: +(?!{_KEYWORD}){_WORD})*",
    SIGN: r"\*\*|\|\||&&|[<>=!]=|[-+*/%^:()\[\]|&,=<>!~−×≤≥≠]",
    OTHER: r"\S",
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PATTERNS.items()))
_WORDS = re.compile(rf"{_WORD}(?: +{_WORD})*")
_OTHER_SPELLINGS = {"^": "**", "−": "-", "×": "*", "≤": "<=", "≥": ">=", "≠": "!="}


class Unreadable(Exception):
    """What is wrong with an expression, as a clause that follows a colon and has no full stop."""


class Token(NamedTuple):
    kind: str
    word: str  # with any quotation marks or backticks
    start: int  # in the text


# Given the text and a token of it, a longer or other name that starts there, or "" for none
type NameAt = Callable[[str, Token], str]


def tokens_of(text: str, name_at: NameAt | None = None) -> Iterator[Token]:
    """A name may hold dots and spaces, and ends before a keyword such as `and`."""
    position = 0
    while match := _TOKEN.search(text, position):
        token = Token(str(match.lastgroup), match[0], match.start())
        name = name_at(text, token) if name_at else ""
        if name:
            token = Token(NAME, name, token.start)
        position = token.start + len(token.word)
        if token.kind == SIGN:
            token = token._replace(word=_OTHER_SPELLINGS.get(token.word, token.word))
        yield token


def whole_names(known: Collection[str]) -> NameAt:
    """So that a column such as "time in block" is one name, although it holds a keyword."""

    def name_at(text: str, token: Token) -> str:
        words = _WORDS.match(text, token.start)
        if not words or token.kind == NUMBER:
            return ""
        holds_keyword = token.kind == KEYWORD or words[0] != token.word
        return words[0] if holds_keyword and matching(words[0], known) else ""

    return name_at


def require_size(limit: Limit, count: float, what: str, remedy: str) -> None:
    """`require_within` for a part of an expression, whose reader adds which expression it is."""
    try:
        require_within(limit, count, what, remedy)
    except InputError as error:
        raise Unreadable(str(error)) from None


def few_enough(tokens: Iterable[Token]) -> list[Token]:
    """The tokens, of which none is read past the limit."""
    taken = list(itertools.islice(tokens, limits.SYMBOLS.most + 1))
    require_size(limits.SYMBOLS, len(taken), "it has at least", "Write a shorter one")
    return taken


def in_formula(column: str) -> str:
    """A column's name as a formula has it: in backticks only if it needs them."""
    return column if column.isidentifier() else in_backticks(column)


def in_backticks(column: str) -> str:
    return f"`{column}`"


def right_side(parameter: str, text: str) -> str:
    left, tilde, right = text.partition("~")
    has_left_side = tilde and left.strip() in ("", parameter)
    return (right if has_left_side else text).strip()


def abridged(text: str) -> str:
    """An expression, as a message shows it."""
    return text if len(text) <= 200 else f"{text[:200]}…"
