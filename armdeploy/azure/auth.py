"""Chooses the cloud and the credential. Signs in once for all threads, and again when the token expires."""

import ipaddress
import logging
import math
import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from azure.core.credentials import AccessToken, TokenCredential
from azure.core.exceptions import AzureError as SdkError

from armdeploy.core.problems import ArmdeployError, Problem, WrongUsage
from armdeploy.secrets.masking import DISTINCTIVE_LENGTH, Redactor

_RENEW_BEFORE = 120
_PIPELINE_SIGN_IN = (
    "AZURESUBSCRIPTION_TENANT_ID",
    "AZURESUBSCRIPTION_CLIENT_ID",
    "AZURESUBSCRIPTION_SERVICE_CONNECTION_ID",
    "SYSTEM_ACCESSTOKEN",
    "SYSTEM_OIDCREQUESTURI",
)
# With one of these, MSAL turns to a regional host, or asks the machine's metadata address for its region.
_REGIONAL = ("AZURE_REGIONAL_AUTHORITY_NAME", "MSAL_FORCE_REGION")
_HOW_TO_SIGN_IN = (
    "Run `az login`; or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET; or set ARMDEPLOY_TOKEN. "
    "To try armdeploy without Azure, pass --sandbox."
)
_FIX_CONNECTION = "Verify the service connection in the project's settings; its key or certificate may have expired."

# These libraries log our errors again, at length and unmasked.
for _name in ("azure", "msal", "urllib3"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Cloud:
    resource_manager: str
    authority: str


CLOUDS = {
    "public": Cloud("https://management.azure.com", "login.microsoftonline.com"),
    "usgov": Cloud("https://management.usgovcloudapi.net", "login.microsoftonline.us"),
    "china": Cloud("https://management.chinacloudapi.cn", "login.chinacloudapi.cn"),
}


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def endpoint_for(cloud: Cloud, environ: Mapping[str, str]) -> str:
    endpoint = (environ.get("ARMDEPLOY_ENDPOINT", "").strip() or cloud.resource_manager).rstrip("/")
    secure = endpoint.startswith("https://") or (endpoint.startswith("http://") and is_loopback(endpoint))
    # URL parsers disagree about the host if a URL has one of these characters.
    if not secure or any(character in endpoint for character in "@\\"):
        message = "ARMDEPLOY_ENDPOINT is not an https URL; plain http is for loopback only."
        raise WrongUsage(Problem("usage", message, "Fix or unset it."))
    return endpoint


class Tokens:
    def __init__(self, fetch: Callable[[], AccessToken], redactor: Redactor, hint: str = _HOW_TO_SIGN_IN) -> None:
        self._fetch, self._redactor, self._hint = fetch, redactor, hint
        self._lock = threading.Lock()
        self._token, self._renew_at = "", -math.inf
        self._failure: ArmdeployError | None = None

    def current(self, rejected: str | None = None) -> str:
        with self._lock:
            if self._failure:
                raise self._failure
            if self._token == rejected or time.time() > self._renew_at:
                self._renew()
            return self._token

    def _renew(self) -> None:
        try:
            token = self._fetch()
        except (SdkError, ValueError) as error:
            if self._token:
                # The old token may still be good enough to start the triggers.
                self._renew_at = time.time() + 10
                return
            self._failure = _not_signed_in(error, self._hint)
            raise self._failure from None
        self._token, self._renew_at = token.token, max(token.expires_on - _RENEW_BEFORE, time.time() + 10)
        self._redactor.learn(token.token if len(token.token) >= DISTINCTIVE_LENGTH else None)


def tokens_for(
    endpoint: str, cloud: Cloud, environ: Mapping[str, str], redactor: Redactor, credential: TokenCredential | None
) -> Tokens:
    """Chooses how to get tokens. Unless the caller gives a `credential`, a loopback endpoint signs in nowhere else."""
    ready = environ.get("ARMDEPLOY_TOKEN", "").strip().removeprefix("Bearer ")
    if ready and not re.fullmatch(r"[!-~]+", ready):
        raise WrongUsage(Problem("usage", "ARMDEPLOY_TOKEN is not a token.", "It takes the bare token, on one line."))
    try:
        named = None if ready else credential or _pipeline_credential(endpoint, cloud, environ)
        chosen = named or (None if ready or is_loopback(endpoint) else _ambient_credential(cloud, environ))
    except ValueError as error:
        raise _not_signed_in(error, _HOW_TO_SIGN_IN) from None
    if chosen is None:
        return Tokens(lambda: AccessToken(ready or "sandbox", 2**53), redactor)
    scope = f"{cloud.resource_manager}/.default"
    return Tokens(lambda: chosen.get_token(scope), redactor, _FIX_CONNECTION if named else _HOW_TO_SIGN_IN)


def may_sign_in(endpoint: str, environ: Mapping[str, str], *services: str) -> bool:
    """Whether signing in is allowed. A loopback endpoint may get tokens only from loopback services."""
    return not is_loopback(endpoint) or (all(map(is_loopback, services)) and not any(map(environ.get, _REGIONAL)))


def authority_options(authority: str) -> dict[str, Any]:
    # MSAL would ask Microsoft about an authority that it does not know.
    return {"authority": authority, "disable_instance_discovery": is_loopback(authority)}


def federated_credential(tenant: str, client: str, connection: str, job_token: str, authority: str) -> TokenCredential:
    """Returns a credential that asks the pipeline for a new assertion each time, as one lasts ten minutes."""
    from azure.identity import AzurePipelinesCredential

    return AzurePipelinesCredential(
        tenant_id=tenant,
        client_id=client,
        service_connection_id=connection,
        system_access_token=job_token,
        **authority_options(authority),
    )


def _pipeline_credential(endpoint: str, cloud: Cloud, environ: Mapping[str, str]) -> TokenCredential | None:
    tenant, client, connection, job_token, issuer = values = [environ.get(name, "") for name in _PIPELINE_SIGN_IN]
    authority = _authority(cloud, environ)
    if not (all(values) and may_sign_in(endpoint, environ, authority, issuer)):
        return None
    return federated_credential(tenant, client, connection, job_token, authority)


def _ambient_credential(cloud: Cloud, environ: Mapping[str, str]) -> TokenCredential:
    from azure.identity import DefaultAzureCredential

    authority = _authority(cloud, environ)
    if environ.get("AZURE_TOKEN_CREDENTIALS"):
        return DefaultAzureCredential(authority=authority, process_timeout=60)
    # A build machine's own identity would otherwise win over the one that the pipeline signed in with.
    return DefaultAzureCredential(authority=authority, process_timeout=60, exclude_managed_identity_credential=True)


def _authority(cloud: Cloud, environ: Mapping[str, str]) -> str:
    return environ.get("AZURE_AUTHORITY_HOST") or cloud.authority


def _not_signed_in(error: Exception, hint: str) -> ArmdeployError:
    causes = re.findall(r"AADSTS\d+[^\r\n]*", str(error)) or [str(error).strip().partition("\n")[0]]
    return ArmdeployError(Problem("sign-in", f"Not signed in to Azure: {causes[0]}", hint))
