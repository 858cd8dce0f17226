"""Reading a hypothesis. Its names become placeholders, and nothing in it is run as code."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from ..formulas.regression import shared_by_all
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats
from ..support.errors import InputError, choices, listing
from ..support.levels import label
from ..support.limits import require_within

type Hypotheses = str | Sequence[str]

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "exp": np.exp,
    "expit": expit,
    "log": np.log,
    "sqrt": np.sqrt,
}
_LOGISTIC = ("plogis", "inv_logit", "invlogit", "logistic", "sigmoid")  # its names elsewhere
_OPERATIONS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_RELATIONS = {"=": "=", "==": "=", "<": "<", "<=": "<", "≤": "<", ">": ">", ">=": ">", "≥": ">"}
_SYNONYMS = {"^": "**", "−": "-", "×": "*"}
_TOKEN = re.compile(
    r"`(?P<quoted>[^`]+)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?![\w.]))"
    r"|(?P<name>\w+)|(?P<sign>\*\*|[<>=]=|[-+*/^()<>=≤≥−×])|(?P<other>.)",
    re.DOTALL,
)
_GOES_ON = re.compile(r"[\w.:\[]")  # after a known name, it shows that a longer one was meant
_EXAMPLE = "'v_stim[WL] > v_stim[WW]'"


@dataclass(frozen=True)
class Hypothesis:
    """`difference` is left minus right, in which `x0`, `x1`, … stand for the `indices`."""

    text: str
    relation: str  # "<", ">" or "="
    difference: ast.expr
    indices: tuple[int, ...]

    def values(self, columns: Floats) -> Floats:
        """Left minus right in each row, from a column for each of `indices`."""
        with np.errstate(all="ignore"):
            return _evaluate(self.difference, columns)


def _evaluate(node: ast.expr, columns: Floats) -> Any:
    match node:
        case ast.Constant(float(number)):
            return np.full(len(columns), number)
        case ast.Name(name) if name not in _FUNCTIONS:
            return columns[:, int(name[1:])]
        case ast.UnaryOp(operation, operand):
            return _OPERATIONS[type(operation)](_evaluate(operand, columns))
        case ast.BinOp(left, operation, right):
            return _OPERATIONS[type(operation)](_evaluate(left, columns), _evaluate(right, columns))
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_evaluate(argument, columns))
    raise SyntaxError


def _is_level(spec: Specification, term: str, name: str) -> bool:
    """Whether a name such as v_stim[LL] has a level that occurs in that column."""
    return any(
        name == f"{term}[{label(level)}]" and term in (f"{p}_{column}", f"{p}_C({column})")
        for p, regression in spec.coefficients.regressions.items()
        for column, levels in regression.fixed_effects.levels.items()
        for level in levels
    )


def _unknown(text: str, name: str, spec: Specification) -> InputError:
    c = spec.coefficients
    start = f"The hypothesis '{text}' names '{name}', which is"
    if name in spec.fixed:
        return InputError(f"{start} fixed at {spec.fixed[name]:g}. Estimate it: {name}='1'.")
    scalars = c.labels[: len(c.scalars)]
    if name in spec.expressions:
        own = listing(
            c.labels[k] for x in spec.expressions[name].estimated for k in c.fixed_effects[x]
        )
        return InputError(
            f"{start} not a row of summary(), since it is computed from defined parameters. Name "
            f"those: {own}. contrast() compares its values between conditions."
        )
    if name in c.regressions and not c.regressions[name].is_bare:
        own = listing(c.labels[k] for k in c.fixed_effects[name]) or "its random effects"
        return InputError(
            f"{start} not a row of summary(), since it has a formula. Name its coefficients: "
            f"{own}. They have the {c.regressions[name].link} link. contrast() compares its values "
            f"between conditions.{shared_by_all(c.regressions[name])}"
        )
    term = name.partition("[")[0]
    same_term = [x for v in c.variables if v.name == term for x in v.labels]
    if same_term and _is_level(spec, term, name):
        return InputError(
            f"{start} not a row of summary(), since that level has no coefficient of its own, as a "
            f"baseline has none. The others are measured from it: {listing(same_term)}."
        )
    return InputError(f"{start} not a row of summary(). {choices(name, same_term or scalars)}")


def _squeezed(name: str) -> str:
    return "".join(name.split())


def _place_of(text: str, name: str, spec: Specification) -> int:
    """A name may differ from its row by spaces, as in v_a:b[x,y]."""
    labels = spec.coefficients.labels
    if name in labels:
        return labels.index(name)
    if len(found := [k for k, x in enumerate(labels) if _squeezed(x) == _squeezed(name)]) != 1:
        raise _unknown(text, name, spec)
    return found[0]


def _end_of_name(text: str) -> int:
    """Where a name that is not known as written ends. It holds all that its brackets do."""
    depth = 0
    for end, letter in enumerate(text):
        depth += (letter in "([") - (letter in ")]")
        if depth < 0 or not (depth or letter in ")]" or _GOES_ON.match(letter)):
            return end
    return len(text)


def _tokens(text: str, spec: Specification) -> Iterator[int | str]:
    """The place of each name, and the rest as Python writes it. Known names need no backticks."""
    labels = spec.coefficients.labels
    at = 0
    while rest := text[at:].lstrip():
        at = len(text) - len(rest)
        known = (x for x in labels if rest.startswith(x) and not _GOES_ON.match(rest, len(x)))
        if name := max(known, key=len, default=""):
            at += len(name)
            yield labels.index(name)
            continue
        match = _TOKEN.match(rest)
        assert match  # its last choice takes any character
        kind = match.lastgroup
        word = match[match.lastgroup or 0]
        end = match.end()
        # Every coefficient's name that holds a call, such as v_C(block)[2], has an underscore.
        is_call = kind == "name" and "_" not in word and rest[end:].lstrip().startswith("(")
        if kind == "name" and not is_call:
            word = rest[: (end := _end_of_name(rest))]
        at += end
        if rest.startswith(("!=", "≠")):
            raise InputError(
                f"The hypothesis '{text}' cannot hold !=. Write =, and take 1 over the factor."
            )
        if kind == "other":
            raise InputError(
                f"The hypothesis '{text}' cannot hold '{word}'. It takes the names of summary(), "
                "numbers, + - * / ^ and brackets, and one of <, > and =. Give several hypotheses "
                "as a list, and put an unusual name in `backticks`."
            )
        if is_call and word not in _FUNCTIONS:
            remedy = choices("expit" if word in _LOGISTIC else word, _FUNCTIONS)
            raise InputError(f"The hypothesis '{text}' cannot call {word}. {remedy}")
        if kind == "sign" or is_call:
            yield _SYNONYMS.get(word, word)
        elif kind == "number":
            yield repr(min(float(word), np.finfo(float).max.item()))
        else:
            yield _place_of(text, word, spec)


def _parse(text: str, spec: Specification) -> Hypothesis:
    tokens: list[int | str] = []
    for token in _tokens(text, spec):
        tokens.append(token)
        require_within(limits.SYMBOLS, len(tokens), "A hypothesis has", "Write a shorter one.")
    indices = tuple(dict.fromkeys(token for token in tokens if isinstance(token, int)))
    words = [f"x{indices.index(x)}" if isinstance(x, int) else x for x in tokens]
    if len(signs := [k for k, word in enumerate(words) if word in _RELATIONS]) != 1:
        interval = " For an interval, write abs(x - middle) < half_width." if signs else ""
        raise InputError(
            f"The hypothesis '{text}' must have exactly one of <, > and =, as in {_EXAMPLE}."
            f"{interval}"
        )
    if not indices:
        raise InputError(f"The hypothesis '{text}' names no row of summary(), as {_EXAMPLE} does.")
    try:
        sides = (words[: signs[0]], words[signs[0] + 1 :])
        left, right = (ast.parse(" ".join(side), mode="eval").body for side in sides)
        _evaluate(difference := ast.BinOp(left, ast.Sub(), right), np.empty((0, len(indices))))
    except SyntaxError:
        raise InputError(
            f"The hypothesis '{text}' cannot be read. Check that its brackets pair up, and that a "
            f"sign stands between any two names or numbers, as in {_EXAMPLE}."
        ) from None
    return Hypothesis(text, _RELATIONS[words[signs[0]]], difference, indices)


def texts_of(given: Hypotheses) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, Sequence) or not texts or not all(isinstance(x, str) for x in texts):
        raise InputError(f"Give a hypothesis as text, such as {_EXAMPLE}, or a list of them.")
    require_within(limits.HYPOTHESES, len(texts), "There are", "Give fewer at a time.")
    return [text.strip() for text in texts]


def parse_hypotheses(given: Hypotheses, spec: Specification) -> list[Hypothesis]:
    return [_parse(text, spec) for text in texts_of(given)]
