import sys
from argparse import ArgumentParser

from benchmarks import page
from benchmarks.releases import command as releases
from benchmarks.scale import command as scale

parser = ArgumentParser("python -m benchmarks", description="Measure armdeploy against the sandbox.")
commands = parser.add_subparsers(required=True)
for name, module, summary in (
    ("releases", releases, "race armdeploy against its rivals, with Azure's delays (about 20 minutes)"),
    ("scale", scale, "take the CPU and memory of every command, with no delays"),
    ("docs", page, "put the latest figures into docs/reference/performance.md and its chart"),
):
    command = commands.add_parser(name, help=summary, description=summary)
    module.add_options(command)
    command.set_defaults(run=module.run)
options = parser.parse_args()
sys.exit(options.run(options))
