"""The one parser of expressions, its tree, and how a tree is written out again.

Operators bind as in R and Python. From the loosest to the tightest they are: `or`, `and`, `not`,
comparisons and `in`, `+ -`, `* / %`, a sign before a value, and `^`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .tokens import (
    BACKTICKS,
    KEYWORD,
    LABEL,
    NAME,
    NUMBER,
    OTHER,
    QUOTED,
    SIGN,
    Token,
    Unreadable,
    in_formula,
)

# What the parser makes, besides the leaves of `tokens.py`
BRACKETS = "brackets"
LIST = "list"
CALL = "call"  # its value is the function's name
OPTION = "option"  # an argument with a name, which is its value
UNARY = "unary"  # its value is + or -
BINARY = "binary"  # its value is the sign
COMPARISON = "comparison"  # its value has a sign for each two neighbours, as in 0 < x <= 1
AND = "and"
OR = "or"
NOT = "not"

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _UNARY, _POWER, _ATOM = range(9)
_ARITHMETIC = {"+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "%": _PRODUCT, "**": _POWER}
_RELATIONS = ("==", "!=", "<", "<=", ">", ">=", "in", "is", "not")
_BINDING = {OR: _OR, AND: _AND, **dict.fromkeys(_RELATIONS, _COMPARISON), **_ARITHMETIC}
_LOGICAL_SIGNS = {"&": AND, "&&": AND, "|": OR, "||": OR, "!": NOT, "~": NOT}
_CLOSING = {"(": ")", "[": "]"}
_DEEPEST = 150  # which leaves room on Python's stack for whatever walks the tree
_FOR_LISTS = "Write in and a list in square brackets, as in word in ['red', 'blue']"
_INCOMPLETE = (
    "it is not complete. Check that its brackets pair up, and that a sign stands between any two "
    "names or numbers"
)


class Node(NamedTuple):
    """An operation on its operands, or a leaf."""

    operation: str
    operands: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        """Each node before its operands, from left to right."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += node.operands[::-1]

    def leaves(self, *kinds: str) -> list["Node"]:
        return [*dict.fromkeys(node for node in self.walk() if node.operation in kinds)]

    @property
    def function(self) -> str:
        """The name that it calls, if it is a call."""
        return self.value if self.operation == CALL else ""


class Parser:
    """Reads from `position` on. A leaf keeps its spelling, and brackets stay in the tree."""

    def __init__(self, tokens: Sequence[Token], position: int = 0) -> None:
        self._tokens = tokens
        self.position = position
        self._depth = 0

    def _sign(self, ahead: int = 0) -> str:
        """The sign or keyword that comes next, or "" if something else does."""
        if self.position + ahead >= len(self._tokens):
            return ""
        token = self._tokens[self.position + ahead]
        if token.kind == KEYWORD:
            return token.word.lower()
        return _LOGICAL_SIGNS.get(token.word, token.word) if token.kind == SIGN else ""

    def _skip(self, sign: str) -> bool:
        is_next = self._sign() == sign
        if is_next:
            self.position += 1
        return is_next

    def unexpected(self) -> Unreadable:
        if self.position >= len(self._tokens):
            return Unreadable(_INCOMPLETE)
        token = self._tokens[self.position]
        after_percent = self.position > 0 and self._sign(-1) == "%"
        if after_percent and self._sign() == "in":
            return Unreadable(f"it cannot contain %in%. {_FOR_LISTS}")
        if after_percent and self._sign() == "%":
            return Unreadable("it cannot contain %%. Write % for the remainder")
        if token.word == "=":
            return Unreadable("it cannot contain = there. Compare with ==")
        if token.kind == OTHER or token.word in ("[", "]", ":"):
            return Unreadable(f"it cannot contain {token.word} there. {BACKTICKS}")
        return Unreadable(_INCOMPLETE)

    def expression(self, loosest: int = _OR) -> Node:
        """As much as operators join that bind at least so tightly."""
        self._depth += 1
        if self._depth > _DEEPEST:
            raise Unreadable("its brackets and signs are nested too deeply")
        node = self._operand()
        while _BINDING.get(self._sign(), -1) >= loosest:
            node = self._joined(node)
        self._depth -= 1
        return node

    def _operand(self) -> Node:
        if self._skip(NOT):
            return Node(NOT, (self.expression(_NOT),))
        for sign in "+-":
            if self._skip(sign):
                return Node(UNARY, (self.expression(_UNARY),), sign)
        return self.atom()

    def _joined(self, left: Node) -> Node:
        """`left`, with the operator that follows it and that operator's other operands."""
        sign = self._sign()
        operands = [left]
        if sign in _ARITHMETIC:
            self.position += 1
            right = self.expression(_UNARY if sign == "**" else _ARITHMETIC[sign] + 1)
            return Node(BINARY, (left, right), sign)
        if sign in (AND, OR):
            while self._skip(sign):
                operands.append(self.expression(_BINDING[sign] + 1))
            return Node(sign, tuple(operands))
        signs = []
        while self._sign() in _RELATIONS:
            signs.append(self._relation())
            operands.append(self.expression(_SUM))
        return Node(COMPARISON, tuple(operands), tuple(signs))

    def _relation(self) -> str:
        sign = self._sign()
        self.position += 1
        if sign == "is":
            return "!=" if self._skip(NOT) else "=="
        if sign != NOT:
            return sign
        if not self._skip("in"):
            raise self.unexpected()
        return "not in"

    def atom(self) -> Node:
        """A name, a number, a label, a call, or something in brackets."""
        opening = self._sign()
        if opening in _CLOSING:
            items = self._items(self.expression)
            ends_in_comma = self._sign(-2) == ","
            is_list = opening == "[" or len(items) != 1 or ends_in_comma
            return Node(LIST if is_list else BRACKETS, items)
        if opening or self.position >= len(self._tokens):
            raise self.unexpected()
        kind, word, _ = self._tokens[self.position]
        if kind == OTHER:
            raise self.unexpected()
        self.position += 1
        if kind == NAME and self._sign() == "(":
            if word == "c" and self.position > 1 and self._sign(-2) == "in":
                raise Unreadable(f"it cannot call c(). {_FOR_LISTS}")
            return Node(CALL, self._items(self._argument), word)
        return Node(kind, value=word[1:-1] if kind in (QUOTED, LABEL) else word)

    def _items(self, item: Callable[[], Node]) -> tuple[Node, ...]:
        """From an opening bracket to its partner, with commas between."""
        closing = _CLOSING[self._sign()]
        self.position += 1
        items = []
        while not self._skip(closing):
            items.append(item())
            if not self._skip(",") and self._sign() != closing:
                raise self.unexpected()
        return tuple(items)

    def _argument(self) -> Node:
        if self._sign(1) != "=" or self._tokens[self.position].kind != NAME:
            return self.expression()
        name = self._tokens[self.position].word
        self.position += 2
        return Node(OPTION, (self.expression(),), name)


def parse_with_brackets(tokens: Sequence[Token]) -> Node:
    parser = Parser(tokens)
    root = parser.expression()
    if parser.position < len(tokens):
        raise parser.unexpected()
    return root


def without_brackets(node: Node) -> Node:
    if node.operation == BRACKETS:
        return without_brackets(node.operands[0])
    return node._replace(operands=tuple(map(without_brackets, node.operands)))


def parse(tokens: Sequence[Token]) -> Node:
    """The tree of an expression that takes up all the tokens."""
    return without_brackets(parse_with_brackets(tokens))


def spelt_number(node: Node) -> str | None:
    """The spelling of a number, with any minus before it, or None if the node is no number."""
    if node.operation == UNARY and node.operands[0].operation == NUMBER:
        return f"{node.value}{node.operands[0].value}".removeprefix("+")
    return node.value if node.operation == NUMBER else None


def _binding_of(node: Node) -> int:
    if node.operation == BINARY:
        return _ARITHMETIC[node.value]
    kinds = {OR: _OR, AND: _AND, NOT: _NOT, COMPARISON: _COMPARISON, UNARY: _UNARY}
    return kinds.get(node.operation, _ATOM)


def written(root: Node, quoting: Callable[[str], str] = in_formula, brackets: bool = True) -> str:
    """The text of a tree, with `quoting` applied to the names that were in backticks.

    Without `brackets` only those around `and`, `or` and `not` stay. Coefficients are named by
    this text, so its spaces and brackets must never change.
    """

    def text(node: Node, loosest: int = _OR) -> str:
        binding = _binding_of(node)
        is_bracketed = binding < loosest and (brackets or binding < _COMPARISON)
        return f"({bare(node, binding)})" if is_bracketed else bare(node, binding)

    def bare(node: Node, binding: int) -> str:
        operation, operands, value = node
        if operation == QUOTED:
            return quoting(value)
        if operation == LABEL:
            return f'"{value}"' if "'" in value.replace("\\'", "") else f"'{value}'"
        if operation == CALL:
            return f"{value}({', '.join(map(text, operands))})"
        if operation == LIST:
            return f"[{', '.join(map(text, operands))}]"
        if operation == OPTION:
            return f"{value}={text(operands[0])}"
        if operation == UNARY:
            return f"{value}{text(operands[0], binding)}"
        if operation == NOT:
            return f"not {text(operands[0], binding)}"
        if operation in (AND, OR):
            return f" {operation} ".join(text(operand, binding + 1) for operand in operands)
        if operation == COMPARISON:
            first, *others = (text(operand, binding + 1) for operand in operands)
            return " ".join([first, *map(" ".join, zip(value, others, strict=True))])
        if operation == BINARY and value == "**":
            return f"{text(operands[0], binding + 1)} ** {text(operands[1], binding)}"
        if operation == BINARY:
            return f"{text(operands[0], binding)} {value} {text(operands[1], binding + 1)}"
        return value

    return text(root)
