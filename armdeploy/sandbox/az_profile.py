"""Lets the az CLI use the sandbox: a config folder, and a token service to sign in to.

The service has the shape of AD FS, the one kind that MSAL accepts without asking Microsoft about it.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from armdeploy.sandbox.exchange import Call, Reply

_CLOUD = _CLIENT = "sandbox"
_CONFIG = f"""\
[cloud]
name = {_CLOUD}

[core]
collect_telemetry = no
survey_message = no
first_run = yes
encrypt_token_cache = no
instance_discovery = no

[extension]
use_dynamic_install = no
"""

TENANT = "adfs"
TOKEN = "sandbox-token"


def write_az_profile(folder: Path, url: str, certificate: Path, subscriptions: Iterable[str]) -> dict[str, str]:
    """Returns the environment variables that make az use it. The first subscription is the default."""
    cloud = {"resource_manager": url, "active_directory": f"{url}/{TENANT}", "active_directory_resource_id": url}
    accounts = [
        {
            "id": subscription,
            "name": subscription,
            "state": "Enabled",
            "user": {"name": _CLIENT, "type": "servicePrincipal"},
            "isDefault": not index,
            "tenantId": TENANT,
            "environmentName": _CLOUD,
        }
        for index, subscription in enumerate(dict.fromkeys(subscriptions))
    ]
    principal = {"client_id": _CLIENT, "tenant": TENANT, "client_secret": "not-a-secret"}
    files = {
        "config": _CONFIG,
        "clouds.config": f"[{_CLOUD}]\n" + "".join(f"endpoint_{name} = {value}\n" for name, value in cloud.items()),
        "azureProfile.json": json.dumps({"subscriptions": accounts}),
        "service_principal_entries.json": json.dumps([principal]),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    return {"AZURE_CONFIG_DIR": str(folder.absolute()), "REQUESTS_CA_BUNDLE": str(certificate.absolute())}


def answer_sign_in(call: Call) -> Reply | None:
    """Answers a sign-in call, accepting any secret. Returns None for other calls."""
    authority = f"{call.origin}/{TENANT}"
    if (call.method, call.path) == ("GET", f"/{TENANT}/.well-known/openid-configuration"):
        endpoints = {
            "authorization_endpoint": f"{authority}/oauth2/authorize",
            "token_endpoint": f"{authority}/oauth2/token",
        }
        return Reply(200, {"issuer": authority, **endpoints})
    if (call.method, call.path) == ("POST", f"/{TENANT}/oauth2/token"):
        return Reply(200, {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600})
    return None
