"""Recorded numbers, which a change of the code's structure must keep."""

import json

import numpy as np
import pytest
from helpers import ROOT
from recorded_models import MODELS, build, measure

from nigdm_pymc.inference.posterior import plain_posterior

RECORDED = json.loads((ROOT / "tests/reference/recorded_models.json").read_bytes())
# The record is of the direct route, and a fit takes the tables.
TABULATED = {"log_posterior": 1e-7, "gradient": 2e-5}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_its_posterior_names_and_simulations(name):
    model, recorded = build(name), RECORDED[name]
    plain = plain_posterior(model.spec)
    posterior = plain.with_parts(jacobian=1)
    found = measure(model, posterior, recorded["point"])
    assert found.pop("names") == recorded["names"]
    for key, value in found.items():
        most = TABULATED.get(key, 1e-9)
        np.testing.assert_allclose(value, recorded[key], rtol=most, atol=most, err_msg=key)
