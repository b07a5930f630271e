"""Signs in with the Azure service connection that an agent hands to a task."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from azure.core.credentials import TokenCredential

from armdeploy.adf.resources import Target
from armdeploy.azure.auth import CLOUDS, endpoint_for, federated_credential, may_sign_in, sign_in_options
from armdeploy.core.problems import Problem, Refused

_CLOUD_NAMES = {"azurecloud": "public", "azureusgovernment": "usgov", "azurechinacloud": "china"}


@dataclass(frozen=True)
class ServiceConnection:
    id: str
    url: str
    scheme: str
    settings: dict[str, str] = field(repr=False)
    """By lower-case name, since their case differs between connections."""

    @classmethod
    def read(cls, connection_id: str, environ: Mapping[str, str]) -> "ServiceConnection":
        key = connection_id.lower()
        authorization = json.loads(environ.get(f"ENDPOINT_AUTH_{key}") or "null")
        if not authorization:
            raise _unusable("was not handed to this task", "Name it directly, or by a template parameter.")
        data = json.loads(environ.get(f"ENDPOINT_DATA_{key}") or "null") or {}
        settings = {name.lower(): value for name, value in {**data, **authorization.get("parameters", {})}.items()}
        return cls(key, environ.get(f"ENDPOINT_URL_{key}", ""), authorization.get("scheme", ""), settings)

    @property
    def cloud(self) -> str:
        name = self.settings.get("environment") or "AzureCloud"
        if name.lower() not in _CLOUD_NAMES:
            raise _unusable(f"is for the cloud {name}", "Use one for Azure's public, US Government or China cloud.")
        return _CLOUD_NAMES[name.lower()]

    def sign_in(
        self, target: Target, environ: Mapping[str, str]
    ) -> tuple[Target, Mapping[str, str], TokenCredential | None]:
        """Returns the target and the endpoint in this connection's cloud, and its credential."""
        target = self._in_cloud(target)
        environ = {**environ, "ARMDEPLOY_ENDPOINT": environ.get("ARMDEPLOY_ENDPOINT") or self.url}
        return target, environ, self.credential(endpoint_for(CLOUDS[target.cloud], environ), environ)

    def _in_cloud(self, target: Target) -> Target:
        """Moves the target to the connection's cloud. A group that names no cloud has `public`, and accepts any."""
        if target.cloud not in ("public", self.cloud):
            raise _unusable(f"is for the cloud {self.cloud}, and target.cloud is {target.cloud}", "Make them agree.")
        return replace(target, cloud=self.cloud)

    def credential(self, endpoint: str, environ: Mapping[str, str]) -> TokenCredential | None:
        """Returns the credential. Returns None if Resource Manager is on loopback and the sign-in service is not."""
        scheme = self.scheme.lower()
        try:
            if scheme == "workloadidentityfederation":
                return self._federated(endpoint, environ)
            if scheme == "serviceprincipal":
                return self._service_principal(endpoint, environ)
            if scheme == "managedserviceidentity":
                return self._managed_identity(endpoint, environ)
        except (ValueError, TypeError):
            # The library's own message might quote the key.
            raise _unusable("has a tenant, key or certificate that cannot be read", "Edit and verify it.") from None
        hint = "Use workload identity, a service principal or a managed identity."
        raise _unusable(f"signs in by {self.scheme or 'no scheme'}", hint)

    def _federated(self, endpoint: str, environ: Mapping[str, str]) -> TokenCredential | None:
        if not may_sign_in(endpoint, environ, self._authority, environ.get("SYSTEM_OIDCREQUESTURI", "")):
            return None
        job_token = environ.get("ENDPOINT_AUTH_PARAMETER_SYSTEMVSSCONNECTION_ACCESSTOKEN")
        if not job_token:
            raise _unusable("needs the job's access token, and the agent gave none", "Update the agent.")
        tenant, client = self._required("tenantId"), self._required("servicePrincipalId")
        return federated_credential(tenant, client, self.id, job_token, self._authority)

    def _service_principal(self, endpoint: str, environ: Mapping[str, str]) -> TokenCredential | None:
        from azure.identity import CertificateCredential, ClientSecretCredential

        if not may_sign_in(endpoint, environ, self._authority):
            return None
        tenant, client = self._required("tenantId"), self._required("servicePrincipalId")
        options = sign_in_options(self._authority)
        if self.settings.get("authenticationtype", "").lower() == "spncertificate":
            pem = self._required("servicePrincipalCertificate").encode()
            return CertificateCredential(tenant, client, certificate_data=pem, **options)
        return ClientSecretCredential(tenant, client, self._required("servicePrincipalKey"), **options)

    def _managed_identity(self, endpoint: str, environ: Mapping[str, str]) -> TokenCredential | None:
        from azure.identity import ManagedIdentityCredential

        # Without both of these, the machine's metadata address is asked.
        service = environ.get("IDENTITY_ENDPOINT", "") if environ.get("IDENTITY_HEADER") else ""
        if not may_sign_in(endpoint, environ, service):
            return None
        return ManagedIdentityCredential(client_id=self.settings.get("msiclientid") or None)

    @property
    def _authority(self) -> str:
        named = self.settings.get("activedirectoryauthority") or self.settings.get("environmentauthorityurl")
        return named or CLOUDS[self.cloud].authority

    def _required(self, name: str) -> str:
        if not (value := self.settings.get(name.lower())):
            raise _unusable(f"has no {name}", "Edit and verify it.")
        return value


def _unusable(what: str, hint: str) -> Refused:
    return Refused(Problem("service-connection", f"The service connection {what}.", hint))
