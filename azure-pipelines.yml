# Releases the factory, rolls it back, and looks for drift. `armdeploy init --ci azure` wrote this file, and it is
# yours to edit. See docs/how-to/azure-devops.md of armdeploy.

parameters:
  - name: action
    displayName: What to do
    type: string
    default: release
    values: [release, rollback, drift]
  - name: rollbackEnvironment
    displayName: For a rollback, the environment
    type: string
    default: staging
    values: [staging, prod]
  - name: rollbackTo
    displayName: For a rollback, the number of the release to go back to
    type: string
    default: previous
  - name: allow
    displayName: Guards to lift in every environment, as in [mass-delete, "drift:pipelines/Load trips"]
    type: object
    default: []
  - name: allow_staging
    displayName: Guards to lift in staging
    type: object
    default: []
  - name: allow_prod
    displayName: Guards to lift in prod
    type: object
    default: []

trigger:
  branches:
    include: [main]
  paths:
    include: [variable_groups, example/adf_publish, example/monitoring, example/templates, example/sources/tables, example/sources/feeds]

pr: none

schedules:
  - cron: "17 5 * * *"
    displayName: Look for drift
    branches:
      include: [main]
    always: "true"

pool:
  vmImage: ubuntu-latest

stages:
  - template: azure-devops/pipeline/stages.yml
    parameters:
      ${{ if eq(variables['Build.Reason'], 'Schedule') }}:
        action: drift
      ${{ else }}:
        action: ${{ parameters.action }}
      rollbackEnvironment: ${{ parameters.rollbackEnvironment }}
      rollbackTo: ${{ parameters.rollbackTo }}
      allow: ${{ parameters.allow }}
      # This replaces `source:` in the variable groups, so that every stage reads the same commit.
      source: example/adf_publish
      # Each environment may also have only, except, noDelete, and steps in before and after.
      environments:
        - name: staging
          dependsOn: []
          environment: adf-bikes-staging
          planConnection: adf-bikes-staging-reader
          releaseConnection: adf-bikes-staging
          allow: ${{ parameters.allow_staging }}
        - name: prod
          dependsOn: [staging]
          environment: adf-bikes-prod
          planConnection: adf-bikes-prod-reader
          releaseConnection: adf-bikes-prod
          allow: ${{ parameters.allow_prod }}
