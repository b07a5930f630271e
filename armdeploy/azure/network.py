"""The way to Resource Manager and to the sign-in services: proxies, trusted certificates and the connection pool."""

import json
import os
import re
import ssl
import sys
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlsplit
from urllib.request import getproxies_environment

import certifi
import requests
from azure.core.pipeline.transport import RequestsTransport
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies, select_proxy, should_bypass_proxies

from armdeploy.core.problems import ArmdeployError, Problem
from armdeploy.core.threads import WIDTH

if sys.platform == "darwin":
    # Python reads the system's certificates itself, except the keychain's. truststore is not used elsewhere, because
    # it makes one handshake at a time.
    from truststore import SSLContext
else:
    from ssl import SSLContext

_CERTIFICATE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AGENT_CAINFO")
_REFUSED_TUNNEL = re.compile(r"Tunnel connection failed: (40[0-7])")
_TRUST_IT = (
    "If a proxy inspects TLS here, get its root certificate from your network team. Install it in the system, "
    "or name its PEM file in REQUESTS_CA_BUNDLE. On a pipeline agent, you can configure the agent with --sslcacert."
)
_PROXY_FORM = "Write it as http://USER:PASSWORD@HOST:PORT. In the password, write / as %2F, # as %23 and ? as %3F."
_PROXY_SIGN_IN = (
    "Give them in HTTPS_PROXY, as http://USER:PASSWORD@HOST:PORT. For a pipeline agent's proxy, "
    "add `AGENT_PROXYPASSWORD: $(Agent.ProxyPassword)` to the step's env. Only basic authentication is supported."
)


class NetworkRefusal(ArmdeployError):
    """A certificate or a proxy is in the way, and trying again would not help."""

    @classmethod
    def of(cls, message: str, hint: str) -> "NetworkRefusal":
        return cls(Problem("azure", message, hint))


def new_transport() -> RequestsTransport:
    """Returns a transport for the Azure SDK. Its settings come from the process's own environment."""
    session = requests.Session()
    # The adapter reads the environment. requests would also let a .netrc entry replace our token.
    session.trust_env = False
    # Plain http is for loopback and for a machine's own identity, so it never goes through a proxy.
    session.mount("http://", HTTPAdapter(pool_maxsize=2 * WIDTH))
    session.mount("https://", _HttpsAdapter())
    return RequestsTransport(session=session, session_owner=False, connection_timeout=15, read_timeout=100)


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """Yields an error and those that led to it."""
    while error:
        yield error
        # urllib3 keeps the cause of a TLS error as an argument.
        wrapped = next((each for each in error.args if isinstance(each, BaseException)), None)
        error = wrapped or error.__cause__ or error.__context__


class _HttpsAdapter(HTTPAdapter):
    def __init__(self) -> None:
        super().__init__(pool_maxsize=2 * WIDTH)
        self._lock = threading.Lock()
        self._context: ssl.SSLContext | None = None
        self._unread: list[str] = []

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        url = str(request.url)
        proxy = _proxy_for(url)
        try:
            return super().send(request, *arguments, **{**options, "proxies": {"https": proxy} if proxy else {}})
        except requests.RequestException as error:
            if refusal := _refusal(error, url, proxy, self._unread):
                raise refusal from None
            raise

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**pool, "ssl_context": self._shared_context()}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Does nothing. The context verifies, and requests would load its own certificates for each connection."""

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        secure = {"proxy_ssl_context": self._shared_context()} if urlsplit(proxy).scheme == "https" else {}
        return super().proxy_manager_for(proxy, **options, **secure)

    def proxy_headers(self, proxy: str) -> dict[str, str]:
        """Encodes the password as UTF-8. requests takes only Latin-1, and its error would quote the password."""
        parts = urlsplit(proxy)
        pair = b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()
        return {"Proxy-Authorization": f"Basic {pair}"} if parts.username else {}

    def _shared_context(self) -> ssl.SSLContext:
        with self._lock:
            if self._context is None:
                self._context, self._unread = _trusting_context()
            return self._context


def _trusting_context() -> tuple[ssl.SSLContext, list[str]]:
    """Trusts the public authorities, the system's, and those that a variable names.

    It also returns a sentence for each file that cannot be read, which matters only if a certificate is refused.
    """
    context = SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # A company may hand out its proxy's own authority and not the root above it.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_default_certs()
    context.load_verify_locations(certifi.where())
    unread = []
    for name in filter(os.environ.get, _CERTIFICATE_VARIABLES):
        try:
            _trust(context, Path(os.environ[name]))
        except (ssl.SSLError, ValueError, TypeError):
            unread.append(f"{name} names {os.environ[name]}, which holds no certificate.")
        except OSError as error:
            unread.append(f"{name} names {os.environ[name]}, which cannot be read: {error.strerror}.")
    return context, unread


def _trust(context: ssl.SSLContext, path: Path) -> None:
    if path.is_dir():
        context.load_verify_locations(capath=path)
        return
    try:
        context.load_verify_locations(path)
    except ssl.SSLError:
        # Windows exports a certificate as DER, and PowerShell saves text as UTF-16.
        data = path.read_bytes()
        is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        context.load_verify_locations(cadata=data.decode("utf-16") if is_utf16 else data)


def _proxy_for(url: str) -> str | None:
    """Returns the proxy that HTTPS_PROXY or ALL_PROXY names, or else the pipeline agent's, or else the system's."""
    if os.environ.get("AGENT_PROXYURL") and not select_proxy(url, getproxies_environment()):
        return None if should_bypass_proxies(url, None) or _agent_bypasses(url) else _agent_proxy()
    proxy = select_proxy(url, get_environ_proxies(url))
    return _checked(proxy, "HTTPS_PROXY") if proxy else None


def _agent_proxy() -> str:
    proxy = _checked(os.environ["AGENT_PROXYURL"], "AGENT_PROXYURL")
    if not (user := os.environ.get("AGENT_PROXYUSERNAME")):
        return proxy
    # The password is a secret: a task gets it under the first name, and a script only if its step maps it.
    password = os.environ.get("SECRET_AGENT_PROXYPASSWORD") or os.environ.get("AGENT_PROXYPASSWORD", "")
    return f"{urlsplit(proxy).scheme}://{quote(user, safe='')}:{quote(password, safe='')}@{_address(proxy)}"


def _agent_bypasses(url: str) -> bool:
    """The agent's list is a JSON array of regular expressions, which it searches for in the whole URL."""
    try:
        patterns = json.loads(os.environ.get("AGENT_PROXYBYPASSLIST") or "[]")
    except ValueError:
        patterns = None
    if not (isinstance(patterns, list) and all(isinstance(pattern, str) for pattern in patterns)):
        raise NetworkRefusal.of("AGENT_PROXYBYPASSLIST is not a JSON array of strings.", "Fix or unset it.")
    for pattern in filter(None, patterns):
        # One entry that Python cannot read must not close the way to every host.
        with suppress(re.error):
            if re.search(pattern, url, re.IGNORECASE):
                return True
    return False


def _checked(proxy: str, variable: str) -> str:
    """Refuses a proxy's URL that cannot be parsed. The libraries' errors would quote it, with its password."""
    proxy = proxy.strip() if "://" in proxy else f"http://{proxy.strip()}"
    with suppress(ValueError):
        parts = urlsplit(proxy)
        if parts.hostname and parts.port != 0 and proxy.count("@") == parts.netloc.count("@") and "\\" not in proxy:
            return proxy
    raise NetworkRefusal.of(f"The proxy in {variable} is not a URL.", _PROXY_FORM)


def _address(url: str) -> str:
    """Returns the host and port, without the user and password."""
    return urlsplit(url).netloc.rpartition("@")[2]


def _refusal(error: requests.RequestException, url: str, proxy: str | None, unread: list[str]) -> NetworkRefusal | None:
    host = _address(url)
    for cause in causes_of(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            route = f", through the proxy {_address(proxy)}," if proxy else ""
            reason = str(getattr(cause, "verify_message", cause)).rstrip(".")
            message = f"The certificate of {host}{route} is not trusted: {reason}."
            return NetworkRefusal.of(" ".join([message, *unread]), _TRUST_IT)
    if proxy and isinstance(error, ValueError):
        return NetworkRefusal.of(f"The URL of the proxy {_address(proxy)} cannot be used.", _PROXY_FORM)
    if not (proxy and (refused := _REFUSED_TUNNEL.search(str(error)))):
        return None
    if refused[1] == "407":
        message = f"The proxy {_address(proxy)} needs a valid user name and password (HTTP 407)."
        return NetworkRefusal.of(message, _PROXY_SIGN_IN)
    message = f"The proxy {_address(proxy)} refuses to connect to {host} (HTTP {refused[1]})."
    return NetworkRefusal.of(message, "Ask your network team to allow that host, or add it to NO_PROXY.")
