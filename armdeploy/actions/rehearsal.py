"""Stand-ins for the secrets in a `--sandbox` rehearsal, which so needs none and can store none."""

from dataclasses import dataclass, replace

from armdeploy.adf.normalization import is_mask
from armdeploy.adf.resources import Resource
from armdeploy.config.rules import Allowance
from armdeploy.core.problems import some_of
from armdeploy.desired.model import Goal
from armdeploy.plan.restore_secrets import SecretSources
from armdeploy.secrets.computed import is_computed
from armdeploy.secrets.connection_strings import outline_of, parts_of
from armdeploy.secrets.values import MASK, SECRET_GAP, ComputedSecret, Secret, map_secrets

_IN_PLACE_OF_SECRET = "sandbox-stand-in"


@dataclass(frozen=True, eq=False, repr=False)
class StandIn(ComputedSecret):
    """A secret that can be deployed, but has only its outline to compare. So it matches any earlier rehearsal's."""

    was_missing: bool = False


def with_stand_ins(goal: Goal) -> Goal:
    """Returns a goal that holds no secret, with a note that names those which a real run would lack."""
    resources = {key: _with_stand_ins(each) for key, each in goal.desired.resources.items()}
    secrets = (secret for each in resources.values() for secret in each.secrets.values())
    missing = sorted({each.label for each in secrets if isinstance(each, StandIn) and each.was_missing})
    note = f"The sandbox needs no secrets. A real run needs these, which are not set: {some_of(missing, 20)}."
    notes = [*goal.diagnostics.notes, *([note] if missing else [])]
    diagnostics = replace(goal.diagnostics, missing_secrets=(), notes=notes)
    # If the source has no global parameters, the real target has its own, and the sandbox lacks them.
    allow = (*goal.scope.rules.allow, *([] if goal.scope.owns_globals else [Allowance("undefined-global")]))
    scope = replace(goal.scope, rules=replace(goal.scope.rules, allow=allow))
    return replace(goal, desired=replace(goal.desired, resources=resources), scope=scope, diagnostics=diagnostics)


def sources_with_stand_ins(sources: SecretSources) -> SecretSources:
    """Returns sources that give a rollback a stand-in for each secret that it asks for."""
    return replace(
        sources,
        current=lambda key: (found := sources.current(key)) and _with_stand_ins(found),
        parameter=lambda name: (found := sources.parameter(name)) and _stand_in(found),
        patched=lambda resource, path: (found := sources.patched(resource, path)) and _stand_in(found),
    )


def _with_stand_ins(resource: Resource) -> Resource:
    return resource.with_properties(map_secrets(resource.properties, _stand_in)) if resource.secrets else resource


def _stand_in(secret: Secret) -> Secret:
    # Published asterisks stay, so that the guard `masked-secret` refuses them as it would in a real run.
    if isinstance(secret, StandIn) or is_mask(secret):
        return secret
    outline, is_public = secret.outline, secret.public_outline
    if not (outline and outline.strip(SECRET_GAP)):
        outline, is_public = _outline_of(secret.value) if isinstance(secret.value, str) else None, False
    # With no outline, asterisks: they match a connection string whose parts a later rehearsal knows.
    text = outline.replace(SECRET_GAP, _IN_PLACE_OF_SECRET) if outline else MASK
    return StandIn(secret.label, None, outline, is_public, "concat", (Secret(secret.label, text),), secret.missing)


def _outline_of(text: str) -> str | None:
    return text if is_computed(text) and not parts_of(text) else outline_of(text)
