"""The host names (`fqdns`) of a private endpoint. You give them for a Private Link Service; else Azure does."""

from armdeploy.adf.kinds import ENDPOINTS
from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import Json
from armdeploy.secrets.values import map_secrets

FQDNS = "fqdns"


def is_to_private_link_service(resource: Resource) -> bool:
    return "/providers/microsoft.network/privatelinkservices/" in (_target(resource) or "")


def fqdns_of(endpoint: Resource) -> set[str]:
    """Returns the host names in lower case. A secret without a value counts as one name."""
    names = map_secrets(endpoint.properties.get(FQDNS), lambda secret: secret.value or [secret.label])
    return {str(name).strip().lower() for name in names if name} - {""} if isinstance(names, list) else set()


def fqdns_differ(desired: Resource, live: Resource) -> bool:
    """Whether an endpoint to a Private Link Service gets other host names. Giving none keeps the live ones."""
    return is_to_private_link_service(desired) and fqdns_of(desired) not in (set(), fqdns_of(live))


def without_fqdns(body: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in body.items() if key != FQDNS}


def without_filled_fqdns(resource: Resource) -> Resource:
    """Drops the host names that Azure filled in. In a published template they are those of dev's target."""
    is_filled = _target(resource) and not is_to_private_link_service(resource)
    return resource.with_properties(without_fqdns(resource.properties)) if is_filled else resource


def _target(resource: Resource) -> str | None:
    if resource.type != ENDPOINTS:
        return None
    target = map_secrets(resource.properties.get("privateLinkResourceId"), lambda secret: secret.value)
    return target.lower() if isinstance(target, str) else None
