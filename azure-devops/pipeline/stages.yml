# The stages of a release, a rollback or a drift check. armdeploy's docs/reference/pipelines.md describes the parameters.

parameters:
  # Each has name, environment, planConnection and releaseConnection. It may have dependsOn, source, allow, only,
  # except, noDelete, before, after, variableGroups, secretGroups and secrets.
  - name: environments
    type: object
  - name: action
    type: string
    default: release
    values: [release, rollback, drift]
  # For a rollback: the environment's name, and the number of the release to go back to.
  - name: rollbackEnvironment
    type: string
    default: ""
  - name: rollbackTo
    type: string
    default: previous
  # As --source. Without it, the source is publishFolder in the repository resource `published`.
  - name: source
    type: string
    default: ""
  - name: publishFolder
    type: string
    default: .
  # What is installed, in place of what requirement.txt names.
  - name: requirement
    type: string
    default: ""
  # Guards to lift in every environment.
  - name: allow
    type: object
    default: []
  # The folder that holds the variable groups' folder, and that folder's name.
  - name: root
    type: string
    default: .
  - name: groups
    type: string
    default: variable_groups
  # Where this file is in the repository.
  - name: templateFolder
    type: string
    default: azure-devops/pipeline
  # A backup holds any secret that is typed into the factory, and whoever can read the run can download it.
  - name: publishBackups
    type: boolean
    default: false

stages:
  - ${{ if eq(parameters.action, 'release') }}:
      # Every later stage reads the commit that this one finds, whatever is published meanwhile.
      - stage: source
        displayName: Find the commit
        jobs:
          - job: pin
            workspace:
              clean: all
            steps:
              - template: checkout.yml
              - ${{ each target in parameters.environments }}:
                  - task: PythonScript@0
                    name: for_${{ replace(replace(target.name, '-', '_'), '.', '_') }}
                    displayName: Find the commit for ${{ target.name }}
                    inputs:
                      scriptSource: filePath
                      scriptPath: $(Pipeline.Workspace)/project/${{ parameters.templateFolder }}/step.py
                      arguments: pin
                      workingDirectory: $(Pipeline.Workspace)/project/${{ parameters.root }}
                    env:
                      ARMDEPLOY_SOURCE: ${{ coalesce(target.source, parameters.source) }}

      - ${{ each target in parameters.environments }}:
          - template: release.yml
            parameters:
              settings: ${{ parameters }}
              target: ${{ target }}
              id: ${{ replace(replace(target.name, '-', '_'), '.', '_') }}
              names:
                - ${{ each other in parameters.environments }}:
                    - ${{ other.name }}

  - ${{ each target in parameters.environments }}:
      - ${{ if and(eq(parameters.action, 'rollback'), eq(target.name, parameters.rollbackEnvironment)) }}:
          - template: approve.yml
            parameters:
              settings: ${{ parameters }}
              target: ${{ target }}
              id: ${{ replace(replace(target.name, '-', '_'), '.', '_') }}
              command: rollback
              title: Roll back
              # A rollback reads the source only for secrets, so a missing one must not stop it.
              source: ${{ coalesce(target.source, parameters.source) }}
              planArguments: rollback --dry-run
              planOptions:
                ${{ if ne(parameters.rollbackTo, 'previous') }}:
                  to: ${{ parameters.rollbackTo }}

      - ${{ if eq(parameters.action, 'drift') }}:
          - stage: drift_${{ replace(replace(target.name, '-', '_'), '.', '_') }}
            displayName: Look for drift in ${{ target.name }}
            dependsOn: []
            jobs:
              - job: drift
                workspace:
                  clean: all
                variables:
                  - name: armdeploy.environment
                    value: ${{ target.name }}
                  - ${{ each group in target.variableGroups }}:
                      - group: ${{ group }}
                steps:
                  - template: prepare.yml
                    parameters:
                      settings: ${{ parameters }}
                  - template: sign-in.yml
                    parameters:
                      connection: ${{ target.planConnection }}
                  - template: run.yml
                    parameters:
                      settings: ${{ parameters }}
                      displayName: Look for drift
                      arguments: status --exit-code --diff
                      target: ${{ target }}
                      signedIn: true
