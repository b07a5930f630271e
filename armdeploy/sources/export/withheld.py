"""Finds the values that Git-mode files hold and their template leaves out. A diff must still compare them."""

from armdeploy.adf.kinds import LINKED_SERVICES
from armdeploy.adf.normalization import CREDENTIAL_PATH
from armdeploy.adf.resources import Key
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.secrets.values import is_secure_string
from armdeploy.sources.export.exporter import Export, GitPlace


def withheld_values(export: Export) -> dict[str, Json]:
    """Returns what the files say for each parameter that has no default, by lower-case name."""
    names = (name.lower() for name, each in export.content["parameters"].items() if "defaultValue" not in each)
    written = {name: _as_written(export.parameters[name]) for name in names if name in export.parameters}
    return {
        name: value.get("value", value) if is_secure_string(value) or dig(value, "type") == "Expression" else value
        for name, value in written.items()
        if value is not None
    }


def withheld_credentials(export: Export) -> dict[Key, Json]:
    """Returns the `encryptedCredential` of each linked service that has one."""
    services = {key: each for key, each in export.bodies.items() if key.type == LINKED_SERVICES}
    found = {key: _as_written(each._replace(path=each.path + CREDENTIAL_PATH)) for key, each in services.items()}
    return {key: pointer for key, pointer in found.items() if pointer}


def _as_written(origin: GitPlace) -> Json:
    return dig(origin.file.as_written, *(step for step in origin.path if isinstance(step, str | int)))
