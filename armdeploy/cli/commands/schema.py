import sys

from armdeploy.cli import options

EXAMPLES = options.examples("armdeploy schema > variable_groups/variable-group.schema.json")


def command() -> None:
    """Print the JSON schema of variable groups, for editors."""
    from armdeploy.cli.terminal import write
    from armdeploy.config.schema import schema_text

    write(sys.stdout, schema_text())
