"""A search for secrets is used again only where it must give the same answer."""

import pytest

from armdeploy.adf.resources import Resource
from armdeploy.secrets.structure import SecureParameters, locate_secrets
from tests.support import resources as r


def callee(kind):
    return Resource("pipelines", "Inner", {"activities": [], "parameters": {"word": {"type": kind}}})


CALL = r.activity("Call", "ExecutePipeline", pipeline=r.reference("Pipeline", "Inner"), parameters={"word": "tulips"})
SECURE_INPUT = {**r.web("Send", "u", body="Tul1ps!x9#"), "policy": {"secureInput": True}}


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_factories_that_differ_in_a_secure_parameter_share_no_answer(order):
    body, searches = {"activities": [CALL]}, {}
    for is_secure in order:
        parameters = SecureParameters([callee("securestring" if is_secure else "string")], searches)
        assert bool(locate_secrets(body, parameters)) == is_secure


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_secure_input_counts_only_where_it_is_asked_for(order):
    body, parameters = {"activities": [SECURE_INPUT]}, SecureParameters(searches={})
    for counts in order:
        assert bool(locate_secrets(body, parameters, secure_inputs=counts)) == counts


def test_a_repeated_default_of_one_factory_is_not_found_in_the_other():
    default = {"parameters": {"word": {"type": "securestring", "defaultValue": "tulips-4711"}}}
    body, searches = {"description": "tulips-4711"}, {}
    assert locate_secrets(body, SecureParameters([Resource("pipelines", "Other", default)], searches))
    assert not locate_secrets(body, SecureParameters([], searches))
