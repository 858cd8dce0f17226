"""Formulas in time as the kernel's inputs, and as plain functions."""

import numpy as np
import pandas as pd
from scipy import special

from nigdm_pymc.families.dynamic.kernel import OPERAND_NAMES
from nigdm_pymc.families.dynamic.process import DYNAMIC
from nigdm_pymc.families.dynamic.program import program_of, split_drift
from nigdm_pymc.formulas import arithmetic
from nigdm_pymc.formulas.nonlinear import parse_expression
from nigdm_pymc.formulas.syntax import Node

BY_HAND = {"exp": np.exp, "sqrt": np.sqrt, "expit": special.expit, "Phi": special.ndtr}
BY_HAND |= {"maximum": np.maximum, "minimum": np.minimum}


def function_of(text, values=None):
    code = compile(str(text), "a formula", "eval")
    return lambda time: eval(code, BY_HAND | (values or {}) | {"time": time}) + 0 * time


def inputs_of(v, a, values=None, resolution=1):
    """`values` has the names in the two formulas, and any other inputs."""
    values = values or {}
    leaves = {name: Node(arithmetic.PARAMETER, value=name) for name in values}
    known = leaves | {"time": arithmetic.TIME}
    drift, boundary = (
        parse_expression("v", str(x), pd.DataFrame(), known, ()).root for x in (v, a)
    )
    steady, changing = (arithmetic.constant(0), drift) if values.get("leak") else split_drift(drift)
    numbers, operands = program_of(changing, boundary, resolution)
    given = {leaves[name]: x for name, x in values.items()}
    inputs = {name: x for name, x in values.items() if name in DYNAMIC.inputs}
    inputs |= dict.fromkeys(OPERAND_NAMES, 0.0) | {"v": arithmetic.evaluate(steady, given)}
    inputs |= {
        x: arithmetic.evaluate(root, given)
        for x, root in zip(OPERAND_NAMES, operands, strict=False)
    }
    listed = {"lists": numbers, "list_start": 0, "list_length": len(numbers)}
    return {"t": 0.0, "drift_sign": 1.0} | inputs | listed
