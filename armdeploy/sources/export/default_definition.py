"""The parameter definition that Studio uses where a factory has no arm-template-parameters-definition.json."""

from armdeploy.core.jsonvalues import Json

FACTORY_TYPE = "Microsoft.DataFactory/factories"

_SECURE = "-::secureString"
_LINKED_SERVICE_SETTINGS = (
    *("url", "baseUrl", "endpoint", "serviceEndpoint", "accountEndpoint", "host", "server", "hostKeyFingerprint"),
    *("functionAppUrl", "environmentUrl", "dataLakeStoreUri", "batchUri", "poolName", "systemNumber"),
    *("accountName", "database", "databaseName", "existingClusterId", "mlWorkspaceName"),
    *("userName", "username", "userId", "role", "accessKeyId", "clientId", "servicePrincipalId", "aadResourceId"),
    *("tenant", "subscriptionId", "resourceGroupName"),
    *("clusterUserName", "clusterSshUserName", "clusterResourceGroup", "hostSubscriptionId"),
)


def _settings(rules: Json) -> Json:
    return {"properties": {"typeProperties": rules}}


DEFAULT_DEFINITION: dict[str, Json] = {
    FACTORY_TYPE: {
        "location": "=",
        "identity": {"type": "=", "userAssignedIdentities": "="},
        "properties": {
            "globalParameters": {"*": {"value": "="}},
            "globalConfigurations": {"*": "="},
            "encryption": {"*": "=", "identity": {"*": "="}},
        },
    },
    f"{FACTORY_TYPE}/globalparameters": {"properties": {"*": {"value": "="}}},
    f"{FACTORY_TYPE}/linkedServices": {
        "*": _settings(
            dict.fromkeys(_LINKED_SERVICE_SETTINGS, "=")
            | {"connectionString": "|:-connectionString:secureString", "sasUri": "|:-sasUri:secureString"}
            | {"sasToken": "|"}
        ),
        "Odbc": _settings({"userName": "=", "connectionString": {"secretName": "="}}),
    },
    f"{FACTORY_TYPE}/datasets": {"*": _settings({"folderPath": "=", "fileName": "="})},
    f"{FACTORY_TYPE}/triggers": {
        "properties": {
            "pipelines": [{"parameters": {"*": "="}}, "pipelineReference.referenceName"],
            "pipeline": {"parameters": {"*": "="}},
            "typeProperties": {"scope": "="},
        }
    },
    f"{FACTORY_TYPE}/integrationRuntimes": _settings(
        {
            "linkedInfo": {"resourceId": "=", "key": {"value": _SECURE}},
            "ssisProperties": {
                "catalogInfo": {
                    "catalogServerEndpoint": "=",
                    "catalogAdminUserName": "=",
                    "catalogAdminPassword": {"value": _SECURE},
                },
                "customSetupScriptProperties": {"sasToken": {"value": _SECURE}},
            },
            "computeProperties": {"dataFlowProperties": {"externalComputeInfo": [{"accessToken": _SECURE}]}},
        }
    ),
    f"{FACTORY_TYPE}/managedVirtualNetworks/managedPrivateEndpoints": {
        "properties": {"privateLinkResourceId": "=", "groupId": "=", "fqdns": "="}
    },
}
