version: 1
source: publish
sandbox_start: publish
target: {subscription: 00000000-0000-0000-0000-000000000000, resourceGroup: rg, factory: adf-$(env), cloud: public}
variables: {env: prod, login: $(SQL_PASSWORD)}
secrets: [login]
parameter_files: []
parameters: {connection: "Server=$(HOST);Password=$(login)"}
inherit: [code]
global_parameters: {stage: $(env)}
patches:
  - {resource: pipelines/Load, path: "activities[Wait].typeProperties.waitTimeInSeconds", value: 7}
  - {resource: "pipelines/Only*", path: concurrency, value: 1, add: true}
  - {resource: linkedServices/Sql, path: typeProperties.retries, remove: true}
triggers: {"Hour*": stopped}
pause: [Hourly]
ignore: [linkedServices/Blob]
allow: ["drift:pipelines/Load"]
generate: []
silence: [unused]
