"""Everything that differs between resource types."""

import re
from dataclasses import dataclass

_COMMON_NAME = r"\w[^<>*#.%&:\\+?/\x00-\x1f]{0,259}"
_COMMON_RULE = r"1 to 260 characters, the first a letter, digit or _, and none of < > * # . % & : \ + ? /"
_NETWORK_NAME = r"(?!-)[\w-]{1,127}(?<!-)"
_NETWORK_RULE = "1 to 127 letters, digits, _ and -, with no hyphen at either end"


@dataclass(frozen=True)
class Kind:
    type: str
    """The collection's name."""
    noun: str
    git_folder: str
    """Where Studio keeps it in Git mode."""
    reference_type: str | None = None
    service_fields: tuple[str, ...] = ()
    """Properties that the service adds or owns."""
    state_field: str | None = None
    """The one that says whether it runs."""
    pausable: bool = False
    """Whether we stop it around a write and start it again."""
    infrastructure: bool = False
    deletable: bool = True
    drops_secrets: bool = False
    """Whether the service may leave a secret out when it is read, rather than mask it."""
    parent_type: str | None = None
    name_pattern: str = _COMMON_NAME
    name_rule: str = _COMMON_RULE

    @property
    def arm_type(self) -> str:
        return "/".join(filter(None, ["Microsoft.DataFactory/factories", self.parent_type, self.type]))

    def accepts_name(self, name: str) -> bool:
        return re.fullmatch(self.name_pattern, name) is not None


NETWORKS = "managedVirtualNetworks"
ENDPOINTS = "managedPrivateEndpoints"
RUNTIMES = "integrationRuntimes"
CREDENTIALS = "credentials"
GLOBAL_PARAMETERS = "globalParameters"
LINKED_SERVICES = "linkedServices"
DATASETS = "datasets"
DATAFLOWS = "dataflows"
PIPELINES = "pipelines"
CDCS = "adfcdcs"
TRIGGERS = "triggers"

_TABLE = (
    Kind(
        NETWORKS,
        "managed virtual network",
        "managedVirtualNetwork",
        "ManagedVirtualNetworkReference",
        service_fields=("vNetId", "alias"),
        infrastructure=True,
        deletable=False,
        name_pattern=_NETWORK_NAME,
        name_rule=_NETWORK_RULE,
    ),
    Kind(
        ENDPOINTS,
        "private endpoint",
        "managedVirtualNetwork/default/managedPrivateEndpoint",
        service_fields=(
            "connectionState",
            "error",
            "ipAddress",
            "isReserved",
            "linkId",
            "provisioningState",
            "resourceId",
        ),
        infrastructure=True,
        parent_type=NETWORKS,
        name_pattern=_NETWORK_NAME,
        name_rule=_NETWORK_RULE,
    ),
    Kind(
        RUNTIMES,
        "integration runtime",
        "integrationRuntime",
        "IntegrationRuntimeReference",
        state_field="state",
        infrastructure=True,
        drops_secrets=True,
        name_pattern=r"(?=.{3,63}\Z)[A-Za-z0-9]+(?:-[A-Za-z0-9]+)*",
        name_rule="3 to 63 letters and digits, with single hyphens between them",
    ),
    Kind(
        CREDENTIALS,
        "credential",
        "credential",
        "CredentialReference",
        infrastructure=True,
        name_pattern=_NETWORK_NAME,
        name_rule=_NETWORK_RULE,
    ),
    Kind(GLOBAL_PARAMETERS, "global parameters", "globalParameters"),
    Kind(LINKED_SERVICES, "linked service", "linkedService", "LinkedServiceReference", drops_secrets=True),
    Kind(DATASETS, "dataset", "dataset", "DatasetReference"),
    Kind(DATAFLOWS, "data flow", "dataflow", "DataFlowReference"),
    Kind(PIPELINES, "pipeline", "pipeline", "PipelineReference", service_fields=("lastPublishTime",)),
    Kind(CDCS, "change data capture", "adfcdc", state_field="status", pausable=True, infrastructure=True),
    Kind(TRIGGERS, "trigger", "trigger", "TriggerReference", state_field="runtimeState", pausable=True),
)

KINDS = {kind.type: kind for kind in _TABLE}
"""In the order that reports list them: what is referred to comes before its referrers."""

_BY_LOWER_CASE = {name.lower(): kind for kind in _TABLE for name in (kind.type, kind.arm_type)}


def find_kind(name: str) -> Kind | None:
    """By the collection's name or the full ARM type, in any case."""
    return _BY_LOWER_CASE.get(name.lower())
