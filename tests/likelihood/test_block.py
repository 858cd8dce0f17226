"""The record that kernels work on."""

import numpy as np

from nigdm_pymc.compiled.jit import block_type
from nigdm_pymc.likelihood.block import with_aliases


def test_an_alias_shares_its_field_and_moves_nothing():
    plain = block_type("first", "second", inputs=("x",), integers=("row",))
    aliased = with_aliases(plain, later="second", source="row")
    assert aliased.itemsize == plain.itemsize
    assert {name: aliased.fields[name] for name in plain.names} == dict(plain.fields)

    block = np.zeros((), aliased)
    block["later"] = 2.5
    block["source"] = 7
    assert (block["second"] == 2.5).all()
    assert (block["row"] == 7).all()
    assert not block["first"].any()
