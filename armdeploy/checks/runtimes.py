"""Guards for integration runtimes that are in no state to take a write."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from armdeploy.adf.kinds import LINKED_SERVICES, RUNTIMES
from armdeploy.adf.normalization import ENCRYPTED_CREDENTIAL
from armdeploy.adf.resources import Key, Resource, Resources, keyed
from armdeploy.checks.writes import kind_of_runtime
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import walk
from armdeploy.core.problems import Problem, some_of
from armdeploy.desired.model import Goal
from armdeploy.plan.model import Plan
from armdeploy.secrets.classifier import is_secret_part, may_be_withheld
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.values import SECRET_GAP, Secret, is_secure_string, map_secrets

NEEDS_NODE = "runtime-needs-node"

_BUSY = ("starting", "started", "stopping")
_MOST_NAMED = 3


def started_runtime(plan: Plan) -> Iterator[Problem]:
    for change in plan.of("update", "delete"):
        live = change.live
        if live and live.type == RUNTIMES and (state := str(live.state).lower()) in _BUSY:
            verb = "delete" if change.action == "delete" else "change"
            yield live.problem(
                "started-runtime",
                f"{live.label} is {state}, and Azure can {verb} an SSIS runtime only when it is stopped.",
                "Stop it when no package is running, and try again. armdeploy neither stops nor starts it. "
                "To release the rest now, list it under `ignore`.",
            )


def needs_node(plan: Plan) -> Iterator[Problem]:
    """Refuses a password on a new self-hosted runtime. Its node encrypts the password, and it has none yet."""
    new = _self_hosted(change.resource for change in plan.of("create"))
    written = (change.resource for change in plan.of("create", "update", "resend"))
    for key, services in _services_with_passwords(written, new).items():
        rest = json.dumps(_patterns_for_the_rest(plan, new), ensure_ascii=False)
        yield new[key].problem(
            NEEDS_NODE,
            f"{new[key].label} is new, so it has no node yet. "
            f"Azure needs one to encrypt the password in {some_of(services)}.",
            "Release in two steps.\n"
            f"1. Create only the runtime: add {rest} to `ignore`, and release. "
            "Then register a node on the runtime.\n"
            "2. Take those patterns out again, and release.\n"
            "A password that the linked service reads from Key Vault needs no node.",
        )


def needs_node_in_new_factory(goal: Goal) -> Iterator[Problem]:
    resources = goal.desired.resources.values()
    runtimes = _self_hosted(resources)
    for key, services in _services_with_passwords(resources, runtimes).items():
        yield runtimes[key].problem(
            NEEDS_NODE,
            f"{runtimes[key].label} needs a registered node to encrypt the password in {some_of(services)}.",
            "A factory that lacks the runtime takes two releases, and its plan names the steps. "
            "A password that the linked service reads from Key Vault needs no node.",
        )


def _self_hosted(resources: Iterable[Resource]) -> Resources:
    return keyed(each for each in resources if each.type == RUNTIMES and kind_of_runtime(each) == "selfhosted")


def _patterns_for_the_rest(plan: Plan, runtimes: Collection[Key]) -> list[str]:
    """Returns `ignore` patterns that hold back every change, except the creation of these runtimes."""
    changed = keyed(change.resource for change in plan.of("create", "update", "delete"))
    changed |= keyed(change.resource for change in plan.trigger_changes.values() if change.action != "pause")
    by_type: defaultdict[str, list[str]] = defaultdict(list)
    for key, resource in changed.items():
        if key not in runtimes:
            by_type[key.type].append(resource.label)
    return [
        pattern
        for kind, labels in by_type.items()
        for pattern in (labels if len(labels) <= _MOST_NAMED or kind == RUNTIMES else [f"{kind}/*"])
    ]


def _services_with_passwords(resources: Iterable[Resource], runtimes: Collection[Key]) -> dict[Key, list[str]]:
    found: defaultdict[Key, list[str]] = defaultdict(list)
    for service in resources if runtimes else ():
        for key in service.references if service.type == LINKED_SERVICES else ():
            if key in runtimes and _has_inline_password(service):
                found[key].append(service.label)
    return found


def _has_inline_password(service: Resource) -> bool:
    """Whether the body that Azure gets holds a secret. A parameter that ARM reads from Key Vault is one too."""
    for path, value in walk(map_secrets(service.properties.get("typeProperties"), _as_far_as_known)):
        name = str(path[-1]) if path else ""
        if is_secure_string(value):
            is_password = _is_literal(value["value"])
        elif name.lower() == "connectionstring" and isinstance(value, str):
            parts = parts_of(value) or {}
            # One that is wholly unknown may have no password. The release knows it, and judges then.
            is_password = any(is_secret_part(key) and _is_literal(parts[key]) for key in parts)
        else:
            is_password = name != ENCRYPTED_CREDENTIAL and may_be_withheld(name) and _is_literal(value)
        if is_password:
            return True
    return False


def _as_far_as_known(secret: Secret) -> Json:
    return (secret.outline or SECRET_GAP) if secret.value is None else secret.value


def _is_literal(value: Json) -> bool:
    """Whether it is text, and neither empty nor an expression."""
    return isinstance(value, str) and value.strip("'\"")[:1] not in ("", "@")
