"""Proxies and certificates. A certificate that no public authority signed stands for a proxy that inspects TLS."""

import json
import ssl
import threading

import pytest

from armdeploy.adf.resources import Target
from armdeploy.azure.connection import connect
from armdeploy.ci.sign_in import CONNECTION_VARIABLE
from armdeploy.core.threads import parallel_map
from armdeploy.sandbox import DROP, Reply, Sandbox
from armdeploy.sandbox.tls import self_signed
from armdeploy.secrets.masking import Redactor
from tests.azure.proxy import Proxy
from tests.devops.token_service import CONNECTION, KEY, TokenService
from tests.support import resources as r
from tests.support.project import FACTORY, FACTORY_PATH, GROUP, SUBSCRIPTION, Project

PASSWORD = "pr0xy/s3cret@#語"

FIRST_READS = 2
"""`recover` begins by reading both copies of the record."""


@pytest.fixture
def tls(tmp_path):
    return self_signed(tmp_path / "tls")


@pytest.fixture
def project(tmp_path, tls, monkeypatch):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.delenv(name, raising=False)
    with Sandbox(tls=tls) as sandbox:
        project = Project(tmp_path, sandbox)
        project.publish(r.pipeline("p"))
        yield project


@pytest.fixture
def proxy():
    with Proxy() as server:
        yield server


@pytest.fixture
def agent(proxy, tls):
    return {"AGENT_PROXYURL": f"http://{proxy.address}", "AGENT_CAINFO": str(tls[0])}


def contact(project, env, code=0):
    """A command whose first request goes alone."""
    return project.run("recover", "prod", "--yes", "--verbose", env=env, code=code).text


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AGENT_CAINFO"])
def test_a_certificate_is_trusted_through_the_system_or_a_variable(project, proxy, tls, name):
    project.release(env={"HTTPS_PROXY": proxy.address, name: str(tls[0])})
    assert set(proxy.tunnels) == {project.sandbox.url.removeprefix("https://")}


@pytest.mark.parametrize("form", ["der", "utf-16", "utf-8-sig"])
def test_a_certificate_is_read_as_windows_saves_it(project, tls, form):
    pem = tls[0].read_text()
    saved = ssl.PEM_cert_to_DER_cert(pem) if form == "der" else pem.replace("\n", "\r\n").encode(form)
    contact(project, {"REQUESTS_CA_BUNDLE": str(project.write("root.cer", saved))})


def test_an_unknown_certificate_fails_at_once_with_the_way_out(project, proxy):
    proxy.account = "me:s3cret"
    said = contact(project, {"HTTPS_PROXY": f"http://me:s3cret@{proxy.address}"}, code=1)
    assert f"through the proxy {proxy.address}, is not trusted" in said
    assert "REQUESTS_CA_BUNDLE" in said
    assert "s3cret" not in said
    assert (len(proxy.tunnels), list(project.sandbox.requests)) == (FIRST_READS, [])


@pytest.mark.parametrize(("content", "said"), [(None, "cannot be read"), ("", "holds no"), ("text", "holds no")])
def test_a_bad_certificate_file_is_named_only_when_it_matters(project, tls, content, said):
    env = {"AGENT_CAINFO": str(project.root / "none" if content is None else project.write("bad.pem", content))}
    assert f"AGENT_CAINFO names {env['AGENT_CAINFO']}, which {said}" in contact(project, env, code=1)
    contact(project, {**env, "REQUESTS_CA_BUNDLE": str(tls[0])})


def test_a_trusted_certificate_must_still_name_the_host(project, proxy, tls):
    # The proxy resolves the name, and leads every tunnel to loopback.
    endpoint = project.sandbox.url.replace("127.0.0.1", "127.0.0.2")
    env = {"ARMDEPLOY_ENDPOINT": endpoint, "HTTPS_PROXY": proxy.address, "REQUESTS_CA_BUNDLE": str(tls[0])}
    assert "is not trusted: IP address mismatch" in contact(project, env, code=1)


@pytest.mark.parametrize("name", ["SECRET_AGENT_PROXYPASSWORD", "AGENT_PROXYPASSWORD"])
def test_the_agents_proxy_is_used_with_its_account(project, proxy, agent, name):
    proxy.account, env = f"corp\\me:{PASSWORD}", {**agent, "AGENT_PROXYUSERNAME": "corp\\me"}
    contact(project, {**env, name: PASSWORD})
    proxy.tunnels.clear()
    said = contact(project, {**env, name: f"old {PASSWORD}"}, code=1)
    assert "needs a valid user name and password" in said
    assert "s3cret" not in said
    assert 1 <= len(proxy.tunnels) <= FIRST_READS


@pytest.mark.parametrize(
    ("more", "is_used"),
    [
        ({"AGENT_PROXYBYPASSLIST": json.dumps(["(", r"HTTPS://127\.0\.0\.\d"])}, False),
        ({"AGENT_PROXYBYPASSLIST": json.dumps([r"github\.com", ""])}, True),
        ({"NO_PROXY": "example.com,127.0.0.1"}, False),
    ],
)
def test_the_bypass_lists_count(project, proxy, agent, more, is_used):
    contact(project, agent | more)
    assert bool(proxy.tunnels) == is_used


def test_https_proxy_wins_over_the_agents_and_may_itself_speak_tls(project, proxy, agent, tls):
    with Proxy(tls) as own:
        contact(project, {**agent, "https_proxy": f"https://{own.address}"})
    assert own.tunnels
    assert not proxy.tunnels


@pytest.mark.parametrize(
    "url",
    ["http://me:s3cret/x@{}", "http://me:1#s3cret@{}", "http://me:s3cret@{}x", "ftp://me:s3cret@{}", "me:s3cret@[{}"],
)
def test_a_mistyped_proxy_is_explained_without_its_password(project, proxy, url):
    said = contact(project, {"HTTPS_PROXY": url.format(proxy.address)}, code=1)
    assert "http://USER:" in said
    assert "s3cret" not in said


@pytest.mark.parametrize(("answer", "said", "is_retried"), [(403, "NO_PROXY", False), (502, "Unreachable", True)])
def test_a_proxys_refusal_is_final_and_its_outage_is_not(project, proxy, agent, answer, said, is_retried):
    proxy.status = answer
    assert said in contact(project, agent, code=1)
    assert (len(proxy.tunnels) > FIRST_READS) == is_retried


def test_a_proxy_that_refuses_only_midway_is_waited_out(project, proxy, agent):
    def trace(text):
        proxy.status = 407 if len(proxy.tunnels) < 3 else 200

    with pytest.MonkeyPatch.context() as patch:
        for name, value in agent.items():
            patch.setenv(name, value)
        client = connect(Target(SUBSCRIPTION, GROUP, FACTORY), project.env, Redactor(), trace)
        replies = iter([Reply(200), DROP])
        project.sandbox.before = lambda _: next(replies, Reply(200))
        assert [client.send("GET", FACTORY_PATH, "read").status for _ in range(2)] == [200, 200]
    assert len(proxy.tunnels) == 4


def test_plain_http_goes_through_no_proxy(project, proxy, agent):
    project.plan("--sandbox", env={**agent, "HTTP_PROXY": proxy.address, "ALL_PROXY": proxy.address})
    assert proxy.tunnels == []


@pytest.mark.parametrize("scheme", ["ServicePrincipal", "WorkloadIdentityFederation"])
def test_signing_in_takes_the_same_way(project, proxy, agent, tmp_path, scheme):
    with TokenService(tmp_path / "entra") as entra:
        env = {
            **agent,
            **entra.connection(project.sandbox.url, scheme, serviceprincipalkey=KEY),
            CONNECTION_VARIABLE: CONNECTION,
            "SYSTEM_OIDCREQUESTURI": f"{entra.url}/oidctoken",
        }
        said = contact(project, {**env, "REQUESTS_CA_BUNDLE": None}, code=1)
        assert "Not signed in to Azure: The certificate of" in said
        assert "--sslcacert" in said
        assert proxy.tunnels == [entra.url.removeprefix("https://")]
        contact(project, env)
    assert {request.token for request in project.sandbox.requests} == set(entra.grants)


def test_connections_are_kept_for_as_many_requests_as_run_at_once(project, proxy, agent, monkeypatch):
    for name, value in agent.items():
        monkeypatch.setenv(name, value)
    client = connect(Target(SUBSCRIPTION, GROUP, FACTORY), project.env, Redactor(), lambda _: None)
    together = threading.Barrier(40)
    project.sandbox.before = lambda _: (together.wait(30), Reply(200))[1]
    for _ in range(2):
        parallel_map(range(40), lambda _: client.send("GET", FACTORY_PATH, "read"))
    assert len(proxy.tunnels) == 40
