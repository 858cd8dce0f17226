"""The input maps that hand the formulas of `v` and `a` to the kernel."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ...compiled.objective import Next
from ...formulas.arithmetic import PARAMETER, constant, inputs_of
from ...formulas.nonlinear import Expression
from ...formulas.predictors import Predictors
from ...formulas.syntax import Node
from ...likelihood.expressions import NonlinearFormulas
from ...likelihood.gathering import Gathered, gathered_log_likelihood
from ...likelihood.input_maps import EVERY, Compiled, InputMap, Layout, Named, Selection
from ...likelihood.lists import LISTS
from ...specification.specification import Specification
from .kernel import OPERAND_NAMES
from .program import Program, program_of, split_drift


class Curves(NamedTuple):
    program: Program
    operands: dict[str, Expression]  # under the kernel's names
    steady: Expression  # the part of the drift that needs no solution of its own


def has_leak(spec: Specification) -> bool:
    return spec.fixed.get("leak") != 0


def _formula(spec: Specification, name: str) -> Expression:
    """As arithmetic, whatever its kind."""
    if name in spec.expressions:
        return spec.expressions[name]
    root = constant(spec.fixed[name]) if name in spec.fixed else Node(PARAMETER, value=name)
    return Expression(name, name, root, {})


def _part(whole: Expression, root: Node) -> Expression:
    named = {leaf.value for leaf in root.leaves(PARAMETER)}
    learnt = tuple(name for name in whole.learnt if name in named)
    return replace(whole, root=root, learnt=learnt, behind=whole.behind if learnt else ())


def curves_of(spec: Specification, resolution: int) -> Curves:
    v = _formula(spec, "v")
    a = _formula(spec, "a")
    steady, changing = (constant(0), v.root) if has_leak(spec) else split_drift(v.root)
    program = program_of(changing, a.root, resolution)
    operands = {}
    for name, root in zip(OPERAND_NAMES, program.operands, strict=False):
        is_of_drift = {*inputs_of(root)} <= {*inputs_of(v.root)}
        operands[name] = _part(v if is_of_drift else a, root)
    return Curves(program, operands, _part(v, steady))


@dataclass(frozen=True, eq=False)
class ProgramMap(InputMap):
    """It gives every trial the same list, and the kernel's other inputs their constants."""

    program: Program

    @property
    def _constants(self) -> dict[str, float]:
        unused = dict.fromkeys(OPERAND_NAMES[len(self.program.operands) :], 0.0)
        return {"list_length": float(len(self.program.numbers)), "drift_sign": 1.0, **unused}

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        return {**values, **self._constants, "list_start": 0.0, LISTS: self.program.numbers}

    def compiled(self, layout: Layout) -> Compiled:
        """Its outputs are the constants, and then the list."""
        own = {**self._constants, "list_start": layout.size + len(self._constants) + 1}
        outputs = np.r_[[*own.values()], self.program.numbers]
        nothing = np.empty(0, np.intp)
        after = layout.with_outputs({name: k for k, name in enumerate(own)}, len(outputs))
        gathered = Gathered(layout.size, outputs, nothing, nothing, Next())
        return Compiled(after, gathered_log_likelihood, gathered)


def maps_of(curves: Curves, spec: Specification) -> list[InputMap]:
    expressions = curves.operands | {"v": curves.steady}
    inputs = {
        leaf: x for each in expressions.values() for leaf, x in each.inputs(spec.table).items()
    }
    parts = NonlinearFormulas(Predictors({}, {}, [], expressions, inputs), len(spec.trials))
    return [parts, ProgramMap(curves.program)]
