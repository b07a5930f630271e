# Validates a pull request, and posts its diff as one comment. Make it a pipeline of its own, and give it no service
# connection. See docs/how-to/pull-requests.md of armdeploy.

trigger: none

# Azure Repos ignores this. There, add the pipeline to the branch's policies, under Build Validation.
pr:
  branches:
    include: [main]

pool:
  vmImage: ubuntu-latest

jobs:
  - template: pipeline/review.yml
    parameters:
      # The factory's folder, to validate it.
      source: example/adf_publish
