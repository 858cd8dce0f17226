"""Reading a hypothesis: one relation between two expressions of the rows of a summary."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..formulas.arithmetic import PARAMETER, constant, evaluate, smooth_in
from ..formulas.regression import shared_by_all
from ..formulas.scope import TRUTHS, Scope
from ..formulas.syntax import AND, BINARY, COMPARISON, OR, Node, parse, written
from ..formulas.tokens import NAME, Token, Unreadable, abridged, few_enough, tokens_of
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats
from ..support.errors import InputError, choices, listing
from ..support.levels import label
from ..support.limits import require_within

type Hypotheses = str | Sequence[str]

_RELATIONS = {"==": "=", "<": "<", "<=": "<", ">": ">", ">=": ">"}
_GOES_ON = re.compile(r"[\w.:\[]")  # after a known name, it shows that a longer one was meant
# Every coefficient's name that holds a call, such as v_C(block)[2], has an underscore.
_CALL = re.compile(r"[^\W_]+\s*\(")
_EXAMPLE = "'v_stim[WL] > v_stim[WW]'"


@dataclass(frozen=True)
class Hypothesis:
    """`difference` is left minus right. Its parameters are `indices` among the coefficients."""

    text: str
    relation: str  # "<", ">" or "="
    difference: Node
    indices: tuple[int, ...]
    calls_a_function: bool

    def values(self, columns: Floats) -> Floats:
        """Left minus right in each row, from a column for each of `indices`."""
        leaves = {Node(PARAMETER, value=x): columns[:, k] for k, x in enumerate(self.indices)}
        return np.asarray(evaluate(self.difference, leaves))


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


class _CoefficientScope(Scope):
    """Names are the rows of summary(). `indices` has those that were met, in order."""

    instead_of_linear = "A hypothesis computes on the draws of coefficients"
    estimated_power = "fixed power"  # no sampler moves the exponent here

    def __init__(self, text: str, spec: Specification) -> None:
        self._text = text
        self._spec = spec
        self.indices: dict[int, None] = {}

    def name(self, node: Node) -> Node:
        """A name may differ from its row by spaces, as in v_a:b[x,y]."""
        name = node.value
        labels = self._spec.coefficients.labels
        if name in labels:
            found = [labels.index(name)]
        else:
            found = [k for k, row in enumerate(labels) if _squeezed(row) == _squeezed(name)]
        if not found and name.lower() in TRUTHS:
            return constant(TRUTHS[name.lower()])
        if len(found) != 1:
            raise _unknown(self._text, name, self._spec)
        self.indices[found[0]] = None
        return Node(PARAMETER, value=found[0])

    def label(self, node: Node) -> Node:
        raise Unreadable(
            f"it has the label {written(node)}, and coefficients are numbers. Name the row of a "
            "level as summary() does, or compare levels with contrast()"
        )


def _end_of_name(text: str) -> int:
    """Where a name that is not known as written ends. It holds all that its brackets do."""
    depth = 0
    for end, letter in enumerate(text):
        if letter in "([":
            depth += 1
        elif letter in ")]":
            depth -= 1
        if depth < 0 or not (depth or letter in ")]" or _GOES_ON.match(letter)):
            return end
    return len(text)


def _row_at(labels: Sequence[str], text: str, token: Token) -> str:
    """The name that starts at a token. A row of summary() needs no backticks, whatever it holds."""
    rest = text[token.start :]
    known = [x for x in labels if rest.startswith(x) and not _GOES_ON.match(rest, len(x))]
    if known:
        return max(known, key=len)
    if token.kind != NAME or _CALL.match(rest):
        return ""
    return rest[: _end_of_name(rest)]


def _with_equalities(tokens: list[Token]) -> Iterator[Token]:
    """Outside brackets, = is the relation, and not the name of an argument."""
    depth = 0
    for token in tokens:
        if token.word == "(":
            depth += 1
        elif token.word == ")":
            depth -= 1
        yield token._replace(word="==") if token.word == "=" and not depth else token


def _relation(text: str, root: Node) -> str:
    start = f"The hypothesis '{text}'"
    signs: Sequence[str] = root.value if root.operation == COMPARISON else ()
    if list(signs) == ["!="]:
        raise InputError(f"{start} cannot hold !=. Write =, and take 1 over the factor.")
    if root.operation in (AND, OR):
        raise InputError(
            f"{start} joins relations with '{root.operation}', but its row describes the "
            "difference of two sides. Give several hypotheses as a list. For both of x > 0 and "
            "y > 0 at once write minimum(x, y) > 0, and for either, maximum(x, y) > 0."
        )
    if len(signs) != 1 or signs[0] not in _RELATIONS:
        interval = " For an interval, write abs(x - middle) < half_width." if signs else ""
        raise InputError(
            f"{start} must have exactly one of <, > and =, as in {_EXAMPLE}.{interval}"
        )
    return _RELATIONS[signs[0]]


def _parse(text: str, spec: Specification) -> Hypothesis:
    scope = _CoefficientScope(text, spec)
    try:
        tokens = few_enough(tokens_of(text, functools.partial(_row_at, spec.coefficients.labels)))
        root = parse([*_with_equalities(tokens)])
        relation = _relation(text, root)
        difference = scope.resolved(Node(BINARY, root.operands, "-"))
    except Unreadable as cause:
        raise InputError(f"The hypothesis '{abridged(text)}' cannot be read: {cause}.") from None
    if not scope.indices:
        raise InputError(f"The hypothesis '{text}' names no row of summary(), as {_EXAMPLE} does.")
    if relation == "=" and not smooth_in(difference):
        raise InputError(
            f"The sides of '{text}' change only in steps, so they have no density for = to test. "
            "Write it with < or >."
        )
    calls_a_function = any(node.function for node in root.walk())
    return Hypothesis(text, relation, difference, tuple(scope.indices), calls_a_function)


def texts_of(given: Hypotheses) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, Sequence) or not texts or not all(isinstance(x, str) for x in texts):
        raise InputError(f"Give a hypothesis as text, such as {_EXAMPLE}, or a list of them.")
    require_within(limits.HYPOTHESES, len(texts), "There are", "Give fewer at a time.")
    return [text.strip() for text in texts]


def parse_hypotheses(given: Hypotheses, spec: Specification) -> list[Hypothesis]:
    return [_parse(text, spec) for text in texts_of(given)]
