"""Service connections and a pipeline's own sign-in, through the command line."""

import pytest

from armdeploy.azure.auth import may_sign_in
from armdeploy.ci.service_connection import ServiceConnection
from armdeploy.ci.sign_in import CONNECTION_VARIABLE
from tests.devops.token_service import CLIENT, CONNECTION, JOB_TOKEN, KEY, TENANT
from tests.support.resources import pipeline

ELSEWHERE = "https://login.example.invalid"


@pytest.fixture
def connected(project, entra):
    def connected(scheme, data=None, **parameters):
        return {CONNECTION_VARIABLE: CONNECTION, **entra.connection(project.sandbox.url, scheme, data, **parameters)}

    project.publish(pipeline("p"))
    return connected


@pytest.fixture
def federated(project, entra):
    project.publish(pipeline("p"))
    return {
        "AZURESUBSCRIPTION_TENANT_ID": TENANT,
        "AZURESUBSCRIPTION_CLIENT_ID": CLIENT,
        "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID": CONNECTION,
        "SYSTEM_ACCESSTOKEN": JOB_TOKEN,
        "SYSTEM_OIDCREQUESTURI": f"{entra.url}/oidctoken",
        "AZURE_AUTHORITY_HOST": entra.url,
        **entra.trust,
    }


def test_a_token_that_ran_out_is_renewed_with_a_new_assertion(project, entra, federated):
    entra.lifetime = 0
    project.sandbox.expire_token("access-token-0")
    project.release(env=federated)
    assertions = [grant["client_assertion"] for grant in entra.grants.values()]
    assert len(set(assertions)) == len(assertions) > 1


def test_the_sandbox_option_signs_in_nowhere(project, entra, federated):
    project.plan("--sandbox", env=federated)
    assert entra.paths == []


@pytest.mark.parametrize(
    ("scheme", "authority", "environ"),
    [
        ("ServicePrincipal", ELSEWHERE, {}),
        ("ServicePrincipal", "", {}),
        ("ServicePrincipal", "https://localhost", {"MSAL_FORCE_REGION": "westeurope"}),
        ("WorkloadIdentityFederation", ELSEWHERE, {"SYSTEM_OIDCREQUESTURI": "https://localhost"}),
        ("WorkloadIdentityFederation", "https://localhost", {"SYSTEM_OIDCREQUESTURI": ELSEWHERE}),
        ("ManagedServiceIdentity", "https://localhost", {}),
        ("ManagedServiceIdentity", "https://localhost", {"IDENTITY_ENDPOINT": "https://localhost"}),
    ],
)
def test_a_loopback_endpoint_gets_no_credential_for_anywhere_else(scheme, authority, environ):
    """No token is asked for here, so even a failure reaches nothing."""
    connection = ServiceConnection(CONNECTION, "", scheme, {"environmentauthorityurl": authority})
    assert connection.credential("http://127.0.0.1", environ) is None
    assert may_sign_in("https://management.example.invalid", environ, authority)


def test_a_rejected_key_is_explained_and_not_shown(project, connected):
    result = project.plan(code=1, env=connected("ServicePrincipal", serviceprincipalkey="an expired key"))
    assert "AADSTS7000215" in result.text
    assert "Verify the service connection" in result.text
    assert "an expired key" not in result.text


@pytest.mark.parametrize(
    ("scheme", "data", "parameters", "said"),
    [
        ("PublishProfile", {}, {}, "signs in by PublishProfile"),
        ("ServicePrincipal", {}, {}, "has no servicePrincipalKey"),
        ("ServicePrincipal", {"environment": "AzureStack"}, {}, "cloud AzureStack"),
        (
            "ServicePrincipal",
            {},
            {"authenticationType": "spnCertificate", "servicePrincipalCertificate": "x"},
            "be read",
        ),
    ],
)
def test_an_unusable_connection_is_refused(project, connected, scheme, data, parameters, said):
    assert said in project.refused(env=connected(scheme, data, **parameters)).text


def test_a_group_for_another_cloud_is_refused(project, connected):
    project.group("target: {cloud: usgov}")
    assert "target.cloud is usgov" in project.refused(env=connected("ServicePrincipal", serviceprincipalkey=KEY)).text
