"""The text of new variable groups, and the example that comes with the package."""

from collections.abc import Iterable, Iterator, Mapping
from glob import escape
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from armdeploy.adf.kinds import ENDPOINTS, RUNTIMES
from armdeploy.adf.resources import GLOBALS
from armdeploy.authoring.entries import Entries, Entry
from armdeploy.authoring.importing import Imported
from armdeploy.authoring.offers import offer_parameter, offer_plain_value, plain_value_entry
from armdeploy.authoring.secret_variables import SecretVariables
from armdeploy.authoring.yaml_writing import scalar, with_macros_escaped
from armdeploy.config.group import TARGET_KEYS
from armdeploy.config.schema import SCHEMA_FILE
from armdeploy.desired.global_parameters import global_readers
from armdeploy.desired.model import PlainValue
from armdeploy.desired.parameters import has_usable_default
from armdeploy.desired.plain_values import published_plain_values
from armdeploy.sources.expansion import expand_as_published
from armdeploy.sources.outside_globals import OutsideGlobals
from armdeploy.sources.template import Parameter, Template

ENVIRONMENT_NAME = "env"
ENVIRONMENT_VARIABLE = f"$({ENVIRONMENT_NAME})"

_MODELINE = f"# yaml-language-server: $schema={SCHEMA_FILE}"
_VAULT = (
    "{reference: {keyVault: {id: /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.KeyVault/vaults/VAULT}, "
    "secretName: NAME}}"
)
_ENOUGH_FOR_A_PATTERN = 3


class Scaffold:
    def __init__(self, template: Template) -> None:
        self.template = template
        self.expansion = expand_as_published(template)
        self.secrets = SecretVariables(template, self.expansion)
        self.parameters = {
            name: each for name, each in template.parameters.items() if name != template.factory_parameter
        }
        self.plain_values = published_plain_values(self.expansion)
        read = {} if GLOBALS in self.expansion.resources else global_readers(self.expansion.resources.values())
        outside = template.outside_global_parameters if read else OutsideGlobals()
        needed = (each for key, each in outside.resources.items() if key in read)
        self.plain_values += [PlainValue(each, (each.name, "value")) for each in needed]
        self.unread = outside.problems

    def common(self, source: str | None) -> str:
        return _text(
            [_MODELINE, "# Read first for every environment. Paths start from the folder that holds this one."],
            _source(source) or ["# source: adf_publish   # the default; or REF:FOLDER, a folder or a template file"],
            [
                "# What knowingly keeps its value from dev, wherever an environment does not set it.",
                f"# Write a list such as {self._inherit_examples()}.",
                "inherit:",
            ],
            [
                "# Managed elsewhere, as by Terraform: never written, stopped or deleted.",
                "ignore:",
                *(f"  # - {scalar(with_macros_escaped(pattern))}" for pattern in self._infrastructure()),
            ],
        )

    def environment(self, name: str, target: Mapping[str, str], imported: Imported, source: str | None) -> str:
        """Returns a group that offers each value which was not imported."""
        uses_its_name = any(ENVIRONMENT_VARIABLE in value for value in target.values())
        its_name = f"  {'' if uses_its_name else '# '}{ENVIRONMENT_NAME}: {scalar(name)}"
        own = [each for each in dict.fromkeys(imported.variables) if each not in imported.marked]
        marked = [f"  - {scalar(each)}" for each in dict.fromkeys(imported.marked)]
        return _text(
            *_heading(name, target, source),
            [
                "# For $(name). A name that is not here comes from the environment, as every secret should.",
                "variables:",
                # A definition here would shadow the team's own variable of that name.
                *([] if imported.uses(ENVIRONMENT_NAME) else [its_name]),
                *(f"  # {scalar(each)}:" for each in own),
            ],
            ["# Variables that are never shown.", "secrets:", *marked] if marked else [],
            list(self._parameters(imported)),
            *self._plain_values(),
            [
                "# After a release a trigger runs if it did before, and a new one if it does in dev, unless:",
                "triggers:",
                '  # "*": started',
            ],
        )

    def offer(self, parameter: Parameter, reason: str) -> Entry:
        return Entry(offer_parameter(parameter, self.template, self.secrets).removeprefix("# "), reason, is_offer=True)

    def _parameters(self, imported: Imported) -> Iterator[str]:
        yield "# Decide each line with a #. Remove the first # and write this environment's value after the colon,"
        yield "# or list the name under inherit in common.yml to keep dev's."
        if any(parameter.secure for parameter in self.parameters.values()):
            yield f"# A Key Vault reference reads {_VAULT}"
        yield "parameters:"
        for name, parameter in self.parameters.items():
            if name in imported.values:
                yield f"  {scalar(parameter.name)}: {imported.values[name]}"
            else:
                yield f"  {offer_parameter(parameter, self.template, self.secrets)}"

    def _plain_values(self) -> Iterable[list[str]]:
        sections: dict[str, list[str]] = {}
        for value in self.plain_values:
            section, _ = plain_value_entry(value)
            sections.setdefault(section, [f"{section}:"]).append(f"  {offer_plain_value(value, self.secrets)}")
        return sections.values()

    def _inherit_examples(self) -> str:
        names = [each.name for each in self.parameters.values() if has_usable_default(each, self.template)]
        # Only for names of Key Vault secrets. A pattern over URLs would also inherit the next new dev URL.
        is_common = sum(name.endswith("_secretName") for name in names) >= _ENOUGH_FOR_A_PATTERN
        return f"""[{'"*_secretName", ' if is_common else ""}PARAMETER, globalParameters/NAME, credentials/NAME]"""

    def _infrastructure(self) -> Iterator[str]:
        for resource_type in (RUNTIMES, ENDPOINTS):
            yield f"{resource_type}/*"
            yield from (escape(each.label) for each in self.expansion.resources.values() if each.type == resource_type)


def worked_out_environment(
    name: str, target: Mapping[str, str], source: str | None, entries: Entries, *, defines_its_name: bool
) -> str:
    """Returns a group whose entries come from a live factory, or from another tool's files."""
    its_name = ["variables:", f"  {ENVIRONMENT_NAME}: {scalar(name)}"] if defines_its_name else []
    return _text(*_heading(name, target, source), its_name, *entries.paragraphs())


def _heading(name: str, target: Mapping[str, str], source: str | None) -> list[list[str]]:
    lines = (
        f"  {key}: {scalar(target[key])}" if key in target else f"  {key}:   # {meaning}"
        for key, meaning in TARGET_KEYS.items()
    )
    cloud = [f"  cloud: {scalar(target['cloud'])}"] if "cloud" in target else []
    return [[_MODELINE, f"# armdeploy release {name}"], _source(source), ["target:", *lines, *cloud]]


def _source(source: str | None) -> list[str]:
    return [f"source: {scalar(with_macros_escaped(source))}"] if source else []


def _text(*paragraphs: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map("\n".join, paragraphs))) + "\n"


def example_files() -> dict[Path, bytes]:
    """Returns the example's files, by their paths from the current folder."""
    package = files("armdeploy_example")
    return {path: data for name in ("variable_groups", "example") for path, data in _walk(package / name, Path(name))}


def _walk(entry: Traversable, path: Path) -> Iterator[tuple[Path, bytes]]:
    if entry.is_file():
        yield path, entry.read_bytes()
        return
    for child in sorted(entry.iterdir(), key=lambda each: each.name):
        yield from _walk(child, path / child.name)
