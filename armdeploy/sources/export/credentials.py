"""Gives a linked service the secret properties that its `encryptedCredential` stands for in Git."""

from typing import NamedTuple

from armdeploy.core.jsonvalues import Json
from armdeploy.sources.export.bodies import SETTINGS

CONNECTION_STRING = "connectionString"

_ENCRYPTED = "encryptedCredential"
_ALWAYS: dict[str, tuple[str, ...]] = {"AzureFunction": ("functionKey",)}
"""Added with or without an encryptedCredential."""
_WITH_SECRET_CONNECTION_STRING = ("Odbc", "Informix")


class Row(NamedTuple):
    adds: tuple[str, ...]
    types: tuple[str, ...] = ()
    """Empty means any connector."""
    has: tuple[str, ...] = ()
    equals: tuple[str, str] | None = None

    def matches(self, connector: Json, settings: dict[str, Json]) -> bool:
        return (
            (not self.types or connector in self.types)
            and all(settings.get(key) is not None for key in self.has)
            and (not self.equals or settings.get(self.equals[0]) == self.equals[1])
        )


# The first row that matches wins. A row that adds nothing means that the property which it has is the secret.
_ROWS = (
    Row(("servicePrincipalKey", "clusterPassword", "clusterSshPassword"), ("HDInsightOnDemand",)),
    Row(
        ("servicePrincipalEmbeddedCert", "servicePrincipalEmbeddedCertPassword"),
        ("SharePointOnlineList",),
        equals=("servicePrincipalCredentialType", "ServicePrincipalCert"),
    ),
    Row(("servicePrincipalCredential",), has=("servicePrincipalId", "servicePrincipalCredentialType")),
    Row(
        ("servicePrincipalCredential",), has=("servicePrincipalId",), equals=("authenticationType", "ServicePrincipal")
    ),
    Row(("servicePrincipalKey",), has=("servicePrincipalId",)),
    Row((), has=("sasUri",)),
    Row(("credential", "password"), ("Informix",)),
    Row(("password",), ("Odbc",)),
    Row(("password",), ("SqlServer",), has=(CONNECTION_STRING, "userName")),
    Row((), has=(CONNECTION_STRING,)),
    Row(("privateKeyContent", "passPhrase"), equals=("authenticationType", "SshPublicKey")),
    Row(("clientSecret",), equals=("authenticationType", "OAuth2ClientCredential")),
    Row(("accountKey",), ("AzureBlobFS",)),
    Row(("accessToken",), ("AzureDatabricks", "AzureDatabricksDeltaLake")),
    Row(("secretAccessKey",), ("AmazonS3", "GoogleCloudStorage")),
    Row(("accessKey",), ("AzureBatch", "EventHubs")),
    Row(("password", "securityToken"), ("Salesforce", "SalesforceServiceCloud")),
    Row(("apiToken",), ("Smartsheet",)),
    Row(("password",)),
)


def add_secret_properties(body: dict[str, Json]) -> None:
    """Changes a linked service in place. Afterwards, a connection string that is still text holds no secret."""
    settings, connector = body.get(SETTINGS), str(body.get("type"))
    if not isinstance(settings, dict):
        return
    is_encrypted = settings.pop(_ENCRYPTED, None)
    secret_texts = [CONNECTION_STRING] if connector in _WITH_SECRET_CONNECTION_STRING else []
    added = _ALWAYS.get(connector, ())
    if is_encrypted and not added:
        row = next(row for row in _ROWS if row.matches(connector, settings))
        added = row.adds
        secret_texts += [] if added else [CONNECTION_STRING, *row.has]
    for key in added:
        if settings.get(key) is None:
            settings[key] = _unknown_secret()
    for key in secret_texts:
        if isinstance(settings.get(key), str):
            settings[key] = _unknown_secret()


def _unknown_secret() -> Json:
    return {"type": "SecureString", "value": "**********"}
