"""`az login` on a machine with several accounts. A stand-in for az answers every time, so nothing else is asked."""

import json
import os
import sys

import pytest

from armdeploy.adf.resources import Target
from armdeploy.azure.auth import tokens_for
from armdeploy.core.problems import ArmdeployError
from armdeploy.secrets.masking import Redactor

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The stand-in for az is a POSIX script")

AZ = """
import json, os, sys
asked = sys.argv[sys.argv.index("--subscription") + 1] if "--subscription" in sys.argv else "default"
answer = json.loads(os.environ["ANSWERS"])[asked]
if " " in answer:
    sys.exit(answer)
print(json.dumps({"accessToken": answer, "expires_on": 2**33}))
"""


@pytest.fixture
def sign_in(tmp_path, monkeypatch):
    """Returns a subscription's tokens. The machine also has a cached account, which fails the test if it is asked."""
    (tmp_path / "az").write_text(f"#!{sys.executable}{AZ}")
    (tmp_path / "az").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("SharedTokenCache", "VisualStudioCode", "AzurePowerShell", "AzureDeveloperCli", "ManagedIdentity"):
        for method in ("get_token", "get_token_info"):
            monkeypatch.setattr(f"azure.identity.{name}Credential.{method}", lambda *_, **__: pytest.fail("Not az"))

    def sign_in(subscription, **answers):
        monkeypatch.setenv("ANSWERS", json.dumps({"default": "token-of-the-last-tenant", **answers}))
        # No request is sent, and a loopback endpoint would sign in nowhere.
        return tokens_for("https://arm.invalid", Target(subscription, "rg", "adf"), os.environ, Redactor(), None)

    return sign_in


@pytest.mark.parametrize("choice", ["", "dev", "AzureCliCredential"])
def test_az_is_asked_first_and_for_the_targets_subscription(sign_in, monkeypatch, choice):
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", choice)
    for subscription in ("one", "two"):
        assert sign_in(subscription, one="token-one", two="token-two").current() == f"token-{subscription}"


@pytest.mark.parametrize(
    ("answer", "message", "hint"),
    [
        ("WARNING: Update az.\nERROR: Subscription 'one' not found. Check it.", "'one' not found", "az login --tenant"),
        ("ERROR: AADSTS700082: The refresh token has expired. Run az login", "AADSTS700082", "az login"),
        ("ERROR: Failed to parse: http://me:pass/word@proxy:80", "parse: http://proxy:80", "az login"),
    ],
)
def test_when_az_refuses_no_other_account_takes_its_place(sign_in, answer, message, hint):
    with pytest.raises(ArmdeployError, match=message) as failure:
        sign_in("one", one=answer).current()
    assert hint in failure.value.problems[0].hint


def test_a_renewal_stays_with_az(sign_in, monkeypatch):
    tokens = sign_in("one", one="first")
    assert tokens.current() == "first"
    monkeypatch.setenv("ANSWERS", json.dumps({"one": "ERROR: Please run 'az login' to setup account."}))
    assert tokens.current(rejected="first") == "first"
    assert "az login" in tokens.why_not_renewed(has_expired=True)
    monkeypatch.setenv("ANSWERS", json.dumps({"one": "second"}))
    assert tokens.current(rejected="first") == "second"
