# Checks every environment. Then, for each in turn, plans in one stage and releases that plan in the next:
# an approval comes before a whole stage, so the approver could not see a plan made in the same one.

parameters:
  # In order. Each has name, environment, planConnection and releaseConnection,
  # and may have variableGroups, secretGroups and secrets.
  - name: environments
    type: object
  # What pip installs. Never the bare name, which on a public index may be someone else's.
  - name: requirement
    type: string
  - name: allow
    type: object
    default: []
  # The folder that holds variable_groups/.
  - name: root
    type: string
    default: .
  # The factory's folder, if the repository resource `published` holds several.
  - name: publishFolder
    type: string
    default: .
  # A backup holds any secret that is typed into the factory, and whoever can read the run can download it.
  - name: publishBackups
    type: boolean
    default: "false"

stages:
  # One by one, since their Library groups give the same names different values.
  - ${{ each target in parameters.environments }}:
      - stage: check_${{ replace(target.name, '-', '_') }}
        displayName: Check ${{ target.name }}
        jobs:
          - job: check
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
                  requirement: ${{ parameters.requirement }}
                  root: ${{ parameters.root }}
              - bash: |
                  set -f
                  IFS=';'
                  for each in $ARMDEPLOY_ALLOW; do set -- "$@" "--allow=$each"; done
                  exec armdeploy check "$ARMDEPLOY_ENVIRONMENT" --source "$ARMDEPLOY_SOURCE" "$@"
                displayName: Check
                workingDirectory: $(Pipeline.Workspace)/project/${{ parameters.root }}
                env:
                  ARMDEPLOY_ALLOW: ${{ join(';', parameters.allow) }}
                  ${{ each secret in target.secrets }}:
                    ARMDEPLOY_IS_SECRET_${{ secret.key }}: "true"
                  ARMDEPLOY_SOURCE: $(Pipeline.Workspace)/published/${{ parameters.publishFolder }}

  - ${{ each target in parameters.environments }}:
      - stage: plan_${{ replace(target.name, '-', '_') }}
        displayName: Plan ${{ target.name }}
        jobs:
          - job: plan
            workspace:
              clean: all
            variables:
              - name: armdeploy.environment
                value: ${{ target.name }}
              # A run takes each artifact name once, so a retry needs its own.
              - name: armdeploy.planArtifact
                value: plan-${{ target.name }}-$(System.StageAttempt)-$(System.JobAttempt)
              - ${{ each group in target.variableGroups }}:
                  - group: ${{ group }}
            steps:
              - template: prepare.yml
                parameters:
                  requirement: ${{ parameters.requirement }}
                  root: ${{ parameters.root }}
              - template: sign-in.yml
                parameters:
                  connection: ${{ target.planConnection }}
              - bash: |
                  echo "##vso[task.setvariable variable=artifact;isoutput=true]$ARMDEPLOY_PLANARTIFACT"
                  set -f
                  IFS=';'
                  for each in $ARMDEPLOY_ALLOW; do set -- "$@" "--allow=$each"; done
                  exec armdeploy plan "$ARMDEPLOY_ENVIRONMENT" --source "$ARMDEPLOY_SOURCE" "$@" \
                    --out "$PIPELINE_WORKSPACE/reports/saved.plan" \
                    --report "$PIPELINE_WORKSPACE/reports/plan.html" --report "$PIPELINE_WORKSPACE/reports/plan.json"
                name: armdeploy
                displayName: Plan
                workingDirectory: $(Pipeline.Workspace)/project/${{ parameters.root }}
                env:
                  ARMDEPLOY_ALLOW: ${{ join(';', parameters.allow) }}
                  ${{ each secret in target.secrets }}:
                    ARMDEPLOY_IS_SECRET_${{ secret.key }}: "true"
                  ARMDEPLOY_SOURCE: $(Pipeline.Workspace)/published/${{ parameters.publishFolder }}
                  ARMDEPLOY_TOKEN: $(armdeploy.token)
                  SYSTEM_ACCESSTOKEN: $(System.AccessToken)
                  AGENT_PROXYPASSWORD: $(Agent.ProxyPassword)
              - publish: $(Pipeline.Workspace)/reports
                artifact: $(armdeploy.planArtifact)
                displayName: Publish the plan
                condition: succeededOrFailed()

      # It runs even when the plan has no changes, so that a rotated secret arrives.
      - stage: release_${{ replace(target.name, '-', '_') }}
        displayName: Release ${{ target.name }}
        lockBehavior: sequential
        jobs:
          - deployment: release
            environment: ${{ target.environment }}
            timeoutInMinutes: "120"
            # What recovery gets after a cancel.
            cancelTimeoutInMinutes: "15"
            workspace:
              clean: all
            variables:
              - name: armdeploy.environment
                value: ${{ target.name }}
              - name: armdeploy.planArtifact
                value: $[ stageDependencies.plan_${{ replace(target.name, '-', '_') }}.plan.outputs['armdeploy.artifact'] ]
              - ${{ each group in target.variableGroups }}:
                  - group: ${{ group }}
              - ${{ each group in target.secretGroups }}:
                  - group: ${{ group }}
            strategy:
              runOnce:
                deploy:
                  steps:
                    - download: none
                    - template: prepare.yml
                      parameters:
                        requirement: ${{ parameters.requirement }}
                        root: ${{ parameters.root }}
                    - task: DownloadPipelineArtifact@2
                      displayName: Download the approved plan
                      inputs:
                        artifactName: $(armdeploy.planArtifact)
                        targetPath: $(Pipeline.Workspace)/approved
                    - template: sign-in.yml
                      parameters:
                        connection: ${{ target.releaseConnection }}
                    # With exec, a cancel reaches armdeploy and not just the shell. The plan carries its own --allow.
                    - bash: |
                        exec armdeploy release "$ARMDEPLOY_ENVIRONMENT" --source "$ARMDEPLOY_SOURCE" --yes \
                          --plan "$PIPELINE_WORKSPACE/approved/saved.plan" \
                          --report "$PIPELINE_WORKSPACE/reports/release.html" \
                          --report "$PIPELINE_WORKSPACE/reports/release.json"
                      name: armdeploy
                      displayName: Release
                      workingDirectory: $(Pipeline.Workspace)/project/${{ parameters.root }}
                      env:
                        ARMDEPLOY_SOURCE: $(Pipeline.Workspace)/published/${{ parameters.publishFolder }}
                        ARMDEPLOY_TOKEN: $(armdeploy.token)
                        SYSTEM_ACCESSTOKEN: $(System.AccessToken)
                        AGENT_PROXYPASSWORD: $(Agent.ProxyPassword)
                        ${{ each secret in target.secrets }}:
                          ${{ secret.key }}: ${{ secret.value }}
                          ARMDEPLOY_IS_SECRET_${{ secret.key }}: "true"
                    # A ready token may have run out by now.
                    - template: sign-in.yml
                      parameters:
                        connection: ${{ target.releaseConnection }}
                        condition: not(succeeded())
                    - bash: exec armdeploy recover "$ARMDEPLOY_ENVIRONMENT" --yes
                      displayName: Recover
                      condition: always()
                      # The release decides the job's result.
                      continueOnError: "true"
                      workingDirectory: $(Pipeline.Workspace)/project/${{ parameters.root }}
                      env:
                        ARMDEPLOY_TOKEN: $(armdeploy.token)
                        SYSTEM_ACCESSTOKEN: $(System.AccessToken)
                        AGENT_PROXYPASSWORD: $(Agent.ProxyPassword)
                    - ${{ if eq(parameters.publishBackups, true) }}:
                        - publish: $(Pipeline.Workspace)/project/${{ parameters.root }}/.armdeploy/backups
                          artifact: backups-${{ target.name }}-$(System.StageAttempt)-$(System.JobAttempt)
                          displayName: Publish the backup
                          condition: always()
                    - publish: $(Pipeline.Workspace)/reports
                      artifact: release-${{ target.name }}-$(System.StageAttempt)-$(System.JobAttempt)
                      displayName: Publish the report
                      condition: always()
