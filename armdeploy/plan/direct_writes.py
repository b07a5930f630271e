"""Decides which writes skip ARM's deployment, whose overhead is about as long as a write."""

from collections.abc import Collection

from armdeploy.adf.graph import reach, referrers, upstream_of
from armdeploy.adf.kinds import DATAFLOWS, DATASETS, LINKED_SERVICES, PIPELINES, TRIGGERS
from armdeploy.adf.resources import Key, Resource
from armdeploy.adf.schedules import pipeline_calls
from armdeploy.core.paths import value_at
from armdeploy.plan.model import Plan
from armdeploy.secrets.values import ComputedSecret, VaultSecret

# The write of one of these is over when Azure answers. A runtime or an endpoint may still be provisioning.
_WRITTEN_AT_ONCE = (LINKED_SERVICES, DATASETS, DATAFLOWS, PIPELINES, TRIGGERS)
# With more, ARM's overhead hardly counts, and a deployment can be cancelled.
_MOST_RESENDS = 16


def direct_triggers(plan: Plan, paused: Collection[Key], writes: Collection[Key]) -> set[Key]:
    """Returns the edited triggers that may be written before, during or after the other `writes`."""
    edited = [each for each in plan.of("update") if each.key.type == TRIGGERS and each.key in paused]
    if not edited:
        return set()
    users = referrers(each for each in (*plan.live.resources.values(), *plan.wanted.values()) if each.type == TRIGGERS)

    def is_direct(new: Resource, old: Resource) -> bool:
        if plan.secret_paths(new.key) or users[new.key] or upstream_of(new) or upstream_of(old):
            return False
        # After a kill the trigger may be new while its pipeline is old. Its calls must then suit both.
        return pipeline_calls(new) == pipeline_calls(old) or needs_no_other_write(plan, new.key, writes)

    return {each.key for each in edited if each.live and is_direct(each.resource, each.live)}


def needs_no_other_write(plan: Plan, trigger: Key, writes: Collection[Key]) -> bool:
    return reach([trigger], plan.dependencies).intersection(writes) <= {trigger}


def can_resend_directly(plan: Plan, resends: Collection[Resource]) -> bool:
    """All or none, since one deployment takes as long as it would with the rest in it."""
    return len(resends) <= _MOST_RESENDS and all(_can_resend(plan, each) for each in resends)


def _can_resend(plan: Plan, resource: Resource) -> bool:
    if resource.type not in _WRITTEN_AT_ONCE or resource.key in plan.left_paused:
        return False
    live = plan.live.resources[resource.key].properties
    # Only ARM can read a Key Vault reference, and only a secure parameter marks a secret that Azure shows.
    return not any(
        isinstance(secret, VaultSecret | ComputedSecret) or value_at(live, path) == secret.value
        for path, secret in resource.secrets.items()
    )
