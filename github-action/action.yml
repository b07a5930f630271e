name: armdeploy
description: Validate, compare, plan, release or roll back an Azure Data Factory. See docs/reference/task.md.

inputs:
  command:
    description: >-
      One of release, plan, check, validate, diff, export, status, history, rollback, recover, pull, pause and resume.
      Or install, which only puts armdeploy on the PATH.
    default: release
  environment:
    description: As in variable_groups/ENV.yml. Left empty, check and status take all.
  client-id:
    description: "The application or managed identity to sign in as. The job needs the permission id-token: write."
  tenant-id:
    description: Its tenant.
  audience:
    description: The audience of its federated credential, if that is not the usual one of its cloud.
  working-directory:
    description: The folder that all other paths start from.
  groups:
    description: The folder of variable groups.
    default: variable_groups
  source:
    description: A git ref, a folder or a template file. Left empty, the variable group names it.
  base:
    description: What source is compared with, by validate or diff. For diff, either may also be an environment.
  override-parameters:
    description: In the ARM task's syntax, as in -name value -other "a b".
  set:
    description: A parameter or variable on each line, as NAME=VALUE.
  secret-names:
    description: The names of this step's env variables that are secret, one on each line.
  allow:
    description: Guards to lift, as CODE or CODE:PATTERN. One on each line, or with semicolons between them.
  only:
    description: Plan or release only what matches. A pattern on each line.
  except:
    description: Plan or release all but what matches. A pattern on each line.
  from:
    description: An environment. The commit that it has is released.
  patterns:
    description: The resources to pull, or the triggers to pause. One on each line.
  plan-file:
    description: A plan, or a rollback's dry run, writes this file. A release or rollback goes ahead only if it still holds.
  reports:
    description: A file to write on each line, ending in .md, .html, .json or .txt.
  to:
    description: The number of the release that a rollback goes back to. Left empty, it undoes the last one.
  backup:
    description: A backup file or its folder, for a rollback. Left empty, the history in Azure is used.
  out:
    description: The folder that export or pull writes to.
  factory:
    description: The dev factory's name, for export, where the files do not tell it.
  environments:
    description: For diff, also show what changes in each environment's values.
    default: "false"
  show-diff:
    description: For status, show the differences inside each resource that has drifted.
    default: "false"
  dry-run:
    description: Show the plan and write nothing.
    default: "false"
  no-delete:
    description: Keep the resources that would be deleted.
    default: "false"
  no-verify:
    description: Do not run the pipelines under verify.
    default: "false"
  fail-on-changes:
    description: Fail a plan or diff with changes, a status with drift, or a pull that leaves a part for you.
    default: "false"
  sandbox:
    description: Use a local stand-in for Azure, with no sign-in.
    default: "false"
  python:
    description: The interpreter, if no Python 3.11 or later is on the PATH.

outputs:
  verdict:
    description: How it ended, as in the JSON report.
  has-changes:
    description: true or false. Resends do not count.
  creates:
    description: Resources to create.
  updates:
    description: Resources to update.
  deletes:
    description: Resources to delete.
  resends:
    description: Resources sent again for their secrets.
  problems:
    description: The number of problems.

runs:
  using: node24
  main: main.js
  # Recovers a release that failed, or was cancelled or killed.
  post: post.js
  post-if: always()
