"""Guards against losing a secret that Azure hides, which nothing could bring back."""

from collections import Counter
from collections.abc import Iterator

from armdeploy.adf.activities import is_activity
from armdeploy.adf.normalization import CREDENTIAL_PATH, encrypted_credential, hides_secret, masked_paths
from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import ABSENT, Json, dig
from armdeploy.core.paths import PropertyPath, format_path, overlap, value_at, walk
from armdeploy.core.problems import Problem, some_of
from armdeploy.plan.model import Change, Plan
from armdeploy.secrets.classifier import find_typed_secrets, is_secret_part
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.values import Secret, is_asterisks
from armdeploy.state.drift import drift_of

_USER_PARTS = ("user id", "uid", "user", "username", "accountname")
_PASSWORD_HOLDERS = ("password", "pwd", "accountKey", "sasToken")


def masked_secrets(plan: Plan) -> Iterator[Problem]:
    for change in plan.arm_changes_of("create", "update", "resend"):
        resource = change.resource
        for path in _masks_in(plan, change):
            quoted = format_path(path).replace("'", "''")
            patch = f"under `patches` in the variable group:\n- resource: {resource.label}\n  path: '{quoted}'\n"
            if path == CREDENTIAL_PATH:
                message = f"{resource.label} holds dev's encryptedCredential, which is of no use in another factory."
                hint = f"Set this factory's own. Or supply the secret itself, and remove this {patch}  remove: true"
            else:
                message = f"{resource.label} has only asterisks for the secret at {format_path(path)}."
                hint = f"Supply it {patch}  value: $(MY_SECRET)"
            yield resource.problem("masked-secret", message, hint)


def lost_credential(plan: Plan) -> Iterator[Problem]:
    for change in plan.changes:
        live, is_deleted = change.live, change.action == "delete"
        if live is None or not hides_secret(live) or _is_ours(plan, live, change.resource):
            continue
        if is_deleted or not (_masks_in(plan, change) or _brings_its_own(change.resource, live)):
            where = f", at {some_of(map(format_path, paths), 3)}" if (paths := list(masked_paths(live))) else ""
            keep = "List it under `ignore`" if is_deleted else "Supply the secret with a parameter or a patch"
            yield live.problem(
                "lost-credential",
                f"{live.label} holds a secret that armdeploy did not put there{where}. Azure does not show it, "
                f"so {'deleting' if is_deleted else 'writing'} the resource would lose it for good.",
                f"{keep}. If the secret is no longer needed, pass --allow 'lost-credential:{live.label}'.",
            )


def _masks_in(plan: Plan, change: Change) -> list[PropertyPath]:
    body = change.resource.properties
    ours = (path for path in plan.arm_secret_paths(change.key) if is_asterisks(value_at(body, path)))
    return list(dict.fromkeys([*masked_paths(change.resource), *ours]))


def _is_ours(plan: Plan, live: Resource, new: Resource) -> bool:
    state = plan.state_of(live.key)
    # Version 1 knows only that the connection string was a secure parameter, not that it held a password.
    if state.version == 1 and new is not live and _lacks_password(new) and _lacks_password(live):
        return False
    return plan.record is not None and state.own_secrets and drift_of(live, plan.record) is None


def _brings_its_own(new: Resource, live: Resource) -> bool:
    """Whether the new body has a credential in place of each hidden one. One that Azure already shows is not."""
    if encrypted_credential(new):
        return True
    hidden = list(masked_paths(live))
    brought = [
        path
        for path, value in _credentials_in(new)
        if (isinstance(value, Secret) and live.kind.drops_secrets)
        or not _is_shown(value, value_at(live.properties, path))
    ]
    if _lacks_password(live) and _lacks_password(new):
        return False
    if not hidden:
        # Azure left the secret out, so only its purpose is known: to sign in.
        return any("alwaysEncryptedSettings" not in path for path in brought)
    spare = Counter(_owner(path, live) for path in brought if not any(overlap(path, each) for each in hidden))
    needed = Counter(_owner(path, new) for path in hidden if not any(overlap(path, each) for each in brought))
    return needed <= spare


def _owner(path: PropertyPath, other: Resource) -> PropertyPath | None:
    """Returns the activity or the settings that a credential is for. None if the other body lacks them: a rename."""
    steps = path[:-1] if path[-1] == "value" else path
    activities = [end for end in range(1, len(path)) if is_activity(path[:end])]
    owner = path[: activities[-1]] if activities else steps[:-1]
    return None if value_at(other.properties, owner) is ABSENT else owner


def _lacks_password(service: Resource) -> bool:
    """Whether its connection string names a user or an account, and nothing shows the password."""
    settings = dig(service.properties, "typeProperties")
    text = dig(settings, "connectionString", "value") or dig(settings, "connectionString")
    text = (text.outline or text.value) if isinstance(text, Secret) else text
    parts = (parts_of(text) or {}) if isinstance(text, str) else {}
    has_own = any(dig(settings, name) for name in _PASSWORD_HOLDERS)
    return not has_own and not parts.keys().isdisjoint(_USER_PARTS) and not any(map(is_secret_part, parts))


def _is_shown(value: Json, live: Json) -> bool:
    if isinstance(value, Secret):
        return live is not ABSENT and not is_asterisks(live)
    if isinstance(value, dict) and isinstance(live, dict):
        return str(value.get("type")).lower() == str(live.get("type")).lower()
    return bool(value == live)


def _credentials_in(resource: Resource) -> Iterator[tuple[PropertyPath, Json]]:
    """Yields the secrets in a body, its Key Vault references and its references to credentials."""
    typed = {path for path, text in find_typed_secrets(resource.properties) if not is_asterisks(text)}
    for path, value in walk(resource.properties):
        kind = str(dig(value, "type")).lower()
        if isinstance(value, Secret):
            if value.value != "" and (not resource.kind.drops_secrets or _holds_secret_part(value)):
                yield path, value
        elif kind in ("azurekeyvaultsecret", "credentialreference") or path in typed:
            yield path, value


def _holds_secret_part(secret: Secret) -> bool:
    """A connection string is a secure parameter whether or not it has a password. A plan may know only its outline."""
    text = secret.outline or secret.value
    parts = parts_of(text) if isinstance(text, str) else None
    return not parts or len(parts) < 2 or any(is_secret_part(name) and value for name, value in parts.items())
