"""The words of a formula, and brms's additions to a random-effect term."""

import math
import re
from typing import NamedTuple

from .expressions import Unreadable

BACKTICKS = "Put an unusual column name in `backticks`"
# What begins a tag's token, and what stands before the column of by=
TAG = "#"
BY = "@"

_TOKEN = re.compile(
    r"\s*(?:(?P<quoted>`[^`]+`)|(?P<text>'[^']*'|\"[^\"]*\")"
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?![\w.]))"
    r"|(?P<name>\w[\w.]*(?: +\w[\w.]*)*)|(?P<sign>\|\||\*\*|[<>=!]=|[-+*/:()|,=<>^])|(?P<other>\S))"
)
_BARS = ("|", "||")


class Token(NamedTuple):
    kind: str | None
    word: str


def tokens_of(text: str) -> list[Token]:
    return [Token(match.lastgroup, match[0].strip()) for match in _TOKEN.finditer(text)]


def in_formula(column: str) -> str:
    """A column's name as a formula has it: in backticks only if it needs them."""
    return column if column.isidentifier() else f"`{column}`"


def without_needless_backticks(text: str) -> str:
    return re.sub("`([^`]+)`", lambda name: in_formula(name[1]), text)


def right_side(parameter: str, text: str) -> str:
    left, tilde, right = text.partition("~")
    return (right if tilde and left.strip() in ("", parameter) else text).strip()


def number(word: str) -> str:
    if not math.isfinite(float(word)):
        raise Unreadable(f"the number {word[:20]} is too large")
    return str(int(word) if word.isdecimal() else float(word))


def _inside_gr(tokens: list[Token]) -> list[Token]:
    """What gr(id, by=group) holds, as id @ group."""
    words = [token.word for token in tokens]
    if {*words} & {",", "(", "="}:
        if words[-4:-1] != [",", "by", "="] or {*words[:-4]} & {",", "(", "="}:
            raise Unreadable(
                "gr() takes a grouping factor and one column as by=, as in (1|gr(id, by=group)). "
                "For its other options in brms, write a tag as (1|p|id), and cor=FALSE as ||"
            )
        return [*tokens[:-4], Token("grouping", BY), tokens[-1]]
    return tokens


def with_groupings(tokens: list[Token]) -> list[Token]:
    """The tokens, with |p| as a bar and a tag, and gr() opened. Neither names a column."""
    words = [*(token.word for token in tokens), "", "", ""]
    result = list[Token]()
    k = 0
    while k < len(tokens):
        result.append(tokens[k])
        k += 1
        if words[k - 1] not in _BARS:
            continue
        if words[k + 1] in _BARS and tokens[k].kind in ("name", "number"):
            if "||" in (words[k - 1], words[k + 1]):
                raise Unreadable(
                    "a tag makes effects correlated, and || makes them uncorrelated. Write "
                    f"|{words[k]}|, and put any uncorrelated effect in a term of its own"
                )
            result.append(Token("grouping", TAG + words[k]))
            k += 2
        if words[k : k + 2] == ["gr", "("] and ")" in words[k:]:
            end = words.index(")", k)
            result += _inside_gr(tokens[k + 2 : end])
            k = end + 1
    return result
