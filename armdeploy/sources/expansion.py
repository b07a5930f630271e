"""Expands a template, with its parameters' values, into the resources of the target factory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from armdeploy.adf.expression_parser import MAX_LENGTH
from armdeploy.adf.expressions import Evaluated
from armdeploy.adf.kinds import DIAGNOSTIC_SETTINGS, GLOBAL_PARAMETERS, KINDS, NETWORKS, Kind, find_kind
from armdeploy.adf.monitoring import BESIDE_PROPERTIES, api_version_for
from armdeploy.adf.resources import GLOBALS, Key, Resource, Target
from armdeploy.arm.errors import Budget, BudgetSpent, ExpressionError, quoted
from armdeploy.arm.evaluator import Evaluator, JsonPath, Trace, copy_loop_error
from armdeploy.arm.values import DeploymentScope, find_key, member, type_name
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PathStep, PropertyPath, format_path, item_steps
from armdeploy.core.problems import Location, Problem
from armdeploy.secrets.values import Secret, derive, secrets_in
from armdeploy.sources.template import FIX_HINT, LINK_HINT, LINK_PARAMETERS, Document, Template, is_link

_ELSEWHERE = ("scope", "resourceGroup", "subscriptionId")

_FACTORY = "microsoft.datafactory/factories"
_GALLERY = f"{_FACTORY}/templates"
_MAX_ENTRIES = 20_000

_FACTORIES = "microsoft.datafactory/factories/"
_INSIGHTS = "microsoft.insights/"
_OLD_DIAGNOSTICS = f"{_FACTORY}/providers/diagnosticsettings"
"""The type under which templates declared a diagnostic setting before ARM had `scope`."""
_API_VERSION = re.compile(r"\d{4}-\d\d-\d\d(?:-[A-Za-z]+)?")


class NamedPaths:
    def __init__(self, body: Json) -> None:
        self._body = body
        self._steps: dict[int, Sequence[PathStep]] = {}

    def of(self, path: JsonPath) -> PropertyPath:
        named: list[PathStep] = []
        value = self._body
        for step in path:
            named.append(self._steps_of(value)[step] if isinstance(step, int) else step)
            value = value[step]
        return tuple(named)

    def _steps_of(self, items: list[Json]) -> Sequence[PathStep]:
        if id(items) not in self._steps:
            self._steps[id(items)] = item_steps(items)
        return self._steps[id(items)]


class TemplateEvaluator(Evaluator):
    """Evaluates the main template. Secure and unset parameters become secrets."""

    def __init__(
        self, document: Document, values: Mapping[str, Json], scope: DeploymentScope, budget: Budget, factory: str = ""
    ) -> None:
        """`factory` is the parameter that names the factory."""
        self.document, self._factory_parameter = document, factory
        self.location = Location(document.file)
        guarded = {name: self._guard(name, values[name]) for name in values}
        super().__init__(document.content, guarded, scope, budget, document.literals)

    def default_of(self, name: str, declaration: Json) -> Json:
        if not self.document.parameters[name.lower()].has_default:
            return self._unset(name)
        return self._guard(name, super().default_of(name, declaration))

    def settable(self, reads: Iterable[str]) -> frozenset[str]:
        """Maps the parameters that were read to those that a user can set."""
        return frozenset(reads) - {self._factory_parameter}

    def _unset(self, name: str) -> Json:
        return Secret(name)

    def _guard(self, name: str, value: Json) -> Json:
        parameter = self.document.parameters.get(name.lower())
        if parameter is None or not parameter.secure or isinstance(value, Secret):
            return value
        if any(secrets_in(value)):
            # One secret cannot hold another, and coalesce() of one value is that value.
            return derive("coalesce", [value], lambda plain: plain[0])
        return Secret(parameter.name, value)


class LinkedEvaluator(TemplateEvaluator):
    """Evaluates a linked file, whose parameters the master sets."""

    def __init__(
        self,
        document: Document,
        values: Mapping[str, Json],
        scope: DeploymentScope,
        budget: Budget,
        behind: Mapping[str, frozenset[str]],
    ) -> None:
        super().__init__(document, values, scope, budget)
        self._behind = behind

    def settable(self, reads: Iterable[str]) -> frozenset[str]:
        return frozenset(origin for name in reads for origin in self._behind.get(name, ()))

    def _unset(self, name: str) -> Json:
        message = f"The master passes no value for the parameter {quoted(name)}"
        raise ExpressionError(message, LINK_HINT, "bad-link")


class Unusable(Exception):
    """The entry yields no resource. Its problems have been reported."""


class Entry:
    def __init__(self, content: Json, title: str, evaluator: TemplateEvaluator, problems: list[Problem]) -> None:
        self.content = content
        self.location = evaluator.location
        self.title = title
        """What messages call it until it has a label."""
        self.label: str | None = None
        self.evaluator = evaluator
        self.deciders: set[str] = set()
        """The parameters that its name and condition read."""
        self.defers_location = False
        """Whether its values may be the resource group's location, which a plan fills in."""
        self._problems = problems

    def report(self, code: str, message: str, hint: str) -> None:
        subjects = (self.label,) if self.label else ()
        text = f"{self.label or self.title}{message}."
        self._problems.append(Problem(code, text, hint, self.location, subjects))

    def unusable(self, code: str, message: str, hint: str = FIX_HINT) -> Unusable:
        self.report(code, message, hint)
        return Unusable()

    def trace(self, value: Json, part: str = "") -> Trace:
        """Evaluates part of the entry, and reports its errors. For the properties, leave `part` out."""
        trace = self.evaluator.trace(value, defers_location=self.defers_location)
        named_paths = NamedPaths(trace.value)
        for path, error in trace.errors:
            named = format_path(((part,) if part else ()) + named_paths.of(path))
            self.report(error.code, f", at {named or 'properties'}: {error}", error.hint)
        return trace

    def name(self) -> str:
        return str(self._decisive("name", "string"))

    def is_deployed(self) -> bool:
        return member(self.content, "condition") is None or bool(self._decisive("condition", "bool"))

    def text_of(self, part: str) -> str:
        """Evaluates an optional part, such as `scope`."""
        return "" if member(self.content, part) is None else str(self._decisive(part, "string"))

    def refuse_unsupported(self, *, may_have_scope: bool = False) -> None:
        if member(self.content, "copy") is not None:
            error = copy_loop_error()
            raise self.unusable(error.code, f", at copy: {error}", error.hint)
        for key in _ELSEWHERE:
            if member(self.content, key) and not (may_have_scope and key == "scope"):
                hint = f"Remove '{key}' from it; the variable group's target says where a release goes."
                raise self.unusable("outside-factory", f" sets its own {key}", hint)

    def depends_on(self) -> list[str]:
        trace = self.trace(member(self.content, "dependsOn") or [], "dependsOn")
        if not isinstance(trace.value, list | Secret) and not trace.errors:
            self.report("bad-resource", " has a dependsOn that is not a list", FIX_HINT)
        return [item for item in trace.value if isinstance(item, str)] if isinstance(trace.value, list) else []

    def _decisive(self, part: str, wanted: str) -> Json:
        trace = self.trace(member(self.content, part), part)
        if trace.errors:
            raise Unusable
        self.deciders |= self.evaluator.settable(trace.reads.get((), ()))
        if isinstance(trace.value, Secret):
            raise self._undecided(part, trace.value, trace.reads.get((), frozenset()))
        if type_name(trace.value) != wanted:
            raise self.unusable("bad-resource", f" needs a {part} of type {wanted}, not {type_name(trace.value)}")
        return trace.value

    def _undecided(self, part: str, secret: Secret, reads: frozenset[str]) -> Unusable:
        parameters = self.evaluator.document.parameters
        # A secret may be labelled with the variable that it came from.
        name = secret.label if secret.label.lower() in reads else self._first_secret(reads) or secret.label
        secure = name.lower() in parameters and parameters[name.lower()].secure
        if secret.missing and not secure:
            message = f" has a {part} that depends on the parameter '{name}', which has no value"
            return self.unusable("unset-parameter", message, "Set it under `parameters` in the variable group.")
        message = f" has a {part} that depends on the parameter '{name}', which is secret"
        hint = f"A plan shows the {part}, so take it from a parameter that is not secure and holds no secret."
        return self.unusable("unset-parameter", message, hint)

    def _first_secret(self, reads: frozenset[str]) -> str | None:
        names = (self.evaluator.document.parameters[name].name for name in sorted(reads))
        return next((name for name in names if any(secrets_in(self.evaluator.parameter(name)))), None)


@dataclass(frozen=True)
class Found:
    resource: Resource
    uses: dict[PropertyPath, frozenset[str]]
    depends_on: list[str]
    from_parameters: bool


class Collector:
    def __init__(self, target: Target) -> None:
        self.found: dict[Key, Found] = {}
        self.problems: list[Problem] = []
        self.left_out_by: set[str] = set()
        self._target, self._factory = target, target.factory
        self._entries = 0
        self._old_style: list[tuple[Entry, Json]] = []

    def entry(self, content: Json, position: int, evaluator: TemplateEvaluator) -> Entry:
        self._entries += 1
        _limit_entries(self._entries)
        name = member(content, "name")
        title = f"The resource {quoted(name)}" if isinstance(name, str) else f"Resource number {position + 1}"
        return Entry(content, title, evaluator, self.problems)

    def add(self, entry: Entry, parent_type: str = "", parent_name: str = "") -> None:
        with suppress(Unusable):
            self._add(entry, parent_type, parent_name)

    def finish(self) -> None:
        """Takes global parameters from an old-style factory resource, if no child resource has them."""
        for entry, body in [] if GLOBALS in self.found else self._old_style:
            entry.label = f"{GLOBAL_PARAMETERS}/{GLOBALS.name}"
            with suppress(Unusable):
                self._keep(entry, KINDS[GLOBAL_PARAMETERS], [GLOBALS.name], body, [])

    def _add(self, entry: Entry, parent_type: str, parent_name: str) -> None:
        arm_type = member(entry.content, "type")
        if not isinstance(arm_type, str) or not arm_type:
            raise entry.unusable("untyped-resource", " has no type")
        is_relative = bool(parent_type) and "." not in arm_type
        arm_type = f"{parent_type}/{arm_type}" if is_relative else arm_type
        if arm_type.lower() == _GALLERY:
            return
        children = member(entry.content, "resources") or []
        if not isinstance(children, list):
            raise entry.unusable("bad-resource", " has nested resources that are not a list")
        deployed = entry.is_deployed()
        if not deployed:
            self.left_out_by |= entry.deciders
            # As in ARM, a condition does not reach nested resources.
            if not children:
                return
        kind = self._kind(entry, arm_type) if deployed else None
        name = f"{parent_name}/{entry.name()}" if is_relative else entry.name()
        for position, content in enumerate(children):
            child = self.entry(content, position, entry.evaluator)
            child.deciders |= entry.deciders
            self.add(child, arm_type, name)
        if kind and not kind.in_factory:
            self._add_monitoring(entry, kind, name, is_old_style=arm_type.lower() == _OLD_DIAGNOSTICS)
        elif kind:
            self._add_resource(entry, kind, name)
        elif deployed:
            self._add_factory(entry, name)

    def _kind(self, entry: Entry, arm_type: str) -> Kind | None:
        """Returns the entry's kind, or None for the factory itself."""
        kind = find_kind(arm_type) if "/" in arm_type else None
        kind = KINDS[DIAGNOSTIC_SETTINGS] if arm_type.lower() == _OLD_DIAGNOSTICS else kind
        if kind is None and arm_type.lower() != _FACTORY:
            hint = (
                "armdeploy releases only what is inside a factory, and its alerts, action groups and diagnostic "
                "settings. Take it out of the template and deploy it apart."
            )
            raise entry.unusable("unknown-type", f" has the type {quoted(arm_type)}, which is not supported", hint)
        entry.refuse_unsupported(may_have_scope=kind is KINDS[DIAGNOSTIC_SETTINGS])
        return kind

    def _add_factory(self, entry: Entry, name: str) -> None:
        self._check_factory(entry, name)
        properties = member(entry.content, "properties")
        if isinstance(properties, str):
            message = " has an expression for all its properties, which may hide global parameters"
            raise entry.unusable("bad-resource", message, "Write its properties as an object.")
        if (body := member(properties, "globalParameters")) is not None:
            self._old_style.append((entry, body))

    def _add_resource(self, entry: Entry, kind: Kind, full_name: str) -> None:
        factory, *names = full_name.split("/")
        if len(names) != (2 if kind.parent_type else 1):
            form = "FACTORY/NETWORK/NAME" if kind.parent_type else "FACTORY/NAME"
            raise entry.unusable("bad-name", f" comes out as {quoted(full_name)}, which is not of the form {form}")
        entry.label = f"{kind.type}/{names[-1][:300]}"
        self._check_factory(entry, factory)
        for level, name in zip([KINDS[kind.parent_type], kind] if kind.parent_type else [kind], names, strict=True):
            if not level.accepts_name(name):
                hint = f"Rename it in the dev factory. Each {level.noun} name has {level.names.description}."
                raise entry.unusable("bad-name", f": Azure refuses the name {quoted(name)}", hint)
        if kind.type == GLOBAL_PARAMETERS and names[0].lower() != GLOBALS.name:
            raise entry.unusable("bad-name", f": Azure refuses any name for it but '{GLOBALS.name}'")
        body = member(entry.content, "properties")
        self._keep(entry, kind, names, {} if body is None and kind.type == NETWORKS else body, entry.depends_on())

    def _add_monitoring(self, entry: Entry, kind: Kind, name: str, *, is_old_style: bool) -> None:
        scope = entry.text_of("scope")
        if is_old_style and f"/{_INSIGHTS}" in name.lower():
            factory, _, name = name.split("/", 2)
            scope = f"{_FACTORIES}{factory}"
        entry.label = f"{kind.type}/{name[:300]}"
        if not kind.accepts_name(name):
            hint = f"Each {kind.noun} name has {kind.names.description}."
            raise entry.unusable("bad-name", f": Azure refuses the name {quoted(name)}", hint)
        own_scopes = (self._target.factory_id.lower(), f"{_FACTORIES}{self._factory.lower()}")
        if kind.type == DIAGNOSTIC_SETTINGS and scope.lower() not in own_scopes:
            what = f"the scope {quoted(scope)}" if scope else "no scope"
            hint = "Give it the scope [resourceId('Microsoft.DataFactory/factories', parameters('factoryName'))]."
            raise entry.unusable(
                "outside-factory", f" has {what}, so it is not for the factory '{self._factory}'", hint
            )
        version = entry.text_of("apiVersion") or kind.api_version
        if not _API_VERSION.fullmatch(version):
            raise entry.unusable("bad-resource", f" has the apiVersion {quoted(version)}", f"Use {kind.api_version}.")
        depends_on, entry.defers_location = entry.depends_on(), True
        key = self._keep(entry, kind, [name], member(entry.content, "properties"), depends_on)
        self.found[key] = self._whole(entry, self.found[key], api_version_for(kind, version))

    def _whole(self, entry: Entry, found: Found, api_version: str) -> Found:
        """Adds the location, the tags and so on to a monitoring resource's body."""
        resource = found.resource
        given = {key: value for key in BESIDE_PROPERTIES if (value := member(entry.content, key)) is not None}
        if misplaced := [key for key in BESIDE_PROPERTIES if key in resource.properties]:
            entry.report("bad-resource", f" has '{misplaced[0]}' among its properties", "Move it beside `properties`.")
        elif "location" not in given and resource.type != DIAGNOSTIC_SETTINGS:
            entry.report("bad-resource", " has no location", "Give it `global`, or a region for a query rule.")
        trace = entry.trace(given)
        named_paths = NamedPaths(trace.value)
        uses = {named_paths.of(path): entry.evaluator.settable(reads) for path, reads in trace.reads.items() if path}
        body = {**resource.properties, **trace.value}
        resource = replace(resource, properties=body, api_version=api_version, group_id=self._target.group_id)
        return replace(found, resource=resource, uses=found.uses | {path: used for path, used in uses.items() if used})

    def _check_factory(self, entry: Entry, factory: str) -> None:
        if factory.lower() != self._factory.lower():
            message = f" belongs to the factory {quoted(factory)}, not to the target '{self._factory}'"
            hint = "A template holds one factory. Start every resource's name with the parameter factoryName."
            raise entry.unusable("outside-factory", message, hint)

    def _keep(self, entry: Entry, kind: Kind, names: list[str], body: Json, depends_on: list[str]) -> Key:
        trace = entry.trace(body)
        if isinstance(trace.value, Secret):
            message = f" takes all its properties from '{trace.value.label}', which is secret or has no value"
            raise entry.unusable("unset-parameter", message, "Set it to an object, and keep secrets to single values.")
        if not isinstance(trace.value, dict):
            raise Unusable if trace.errors else entry.unusable("bad-resource", " has no object for its properties")
        parent = names[0] if kind.parent_type else None
        resource = Resource(kind.type, names[-1], trace.value, parent, location=entry.location)
        if resource.key in self.found:
            raise entry.unusable("duplicate-resource", " appears twice; names ignore case", FIX_HINT)
        # Refused this early, since the search for secrets in such a text would take seconds and gigabytes.
        for each in Evaluated(resource).expressions if trace.longest > MAX_LENGTH else ():
            if each.parsed.is_oversized:
                message = f" has an expression that Data Factory cannot run: {each.parsed.error}"
                raise entry.unusable("too-large", message, "Shorten it to 8,192 characters.")
        named_paths = NamedPaths(trace.value)
        uses = {named_paths.of(path): entry.evaluator.settable(reads) for path, reads in trace.reads.items()}
        from_parameters = isinstance(body, str) and bool(uses.get(()))
        uses[()] = frozenset(entry.deciders.union(uses.get((), ())))
        uses = {named: used for named, used in uses.items() if used}
        self.found[resource.key] = Found(resource, uses, depends_on, from_parameters)
        return resource.key


class Dependencies:
    def __init__(self, resources: Iterable[Resource], factory: str) -> None:
        self._factory = factory.lower()
        self._by_spelling: defaultdict[str, list[Key]] = defaultdict(list)
        for resource in resources:
            names = [resource.parent, resource.name] if resource.parent else [resource.name]
            parent = f"{resource.kind.parent_type}/{resource.parent}/" if resource.parent else ""
            spellings = (resource.name, "/".join([factory, *names]), f"{_FACTORIES}{factory}/{parent}{resource.label}")
            for spelling in spellings if resource.kind.in_factory else (resource.name, _INSIGHTS + resource.label):
                self._by_spelling[spelling.lower()].append(resource.key)

    def meant_by(self, entries: Iterable[str]) -> frozenset[Key]:
        """Resolves `dependsOn` entries, each an id, a full name or a bare name. Unknown ones are dropped."""
        spellings = {_from_provider(entry.lower()) for entry in entries} - {self._factory}
        return frozenset(key for spelling in spellings for key in self._by_spelling.get(spelling, ()))


def _from_provider(entry: str) -> str:
    return entry[max(entry.find(_INSIGHTS), entry.find(_FACTORIES), 0) :]


@dataclass(frozen=True)
class Expansion:
    resources: dict[Key, Resource]
    """If there are problems, this is incomplete and has null where an expression failed."""
    uses: dict[Key, dict[PropertyPath, frozenset[str]]]
    """For every resource, the parameters read at each path. () is for its name, condition and object keys."""
    problems: list[Problem]
    left_out_by: frozenset[str] = frozenset()
    """The parameters read by conditions that came out false."""
    from_parameters: frozenset[Key] = frozenset()
    """The resources whose properties are one expression that reads a parameter."""


def _limit_entries(count: int) -> None:
    if count > _MAX_ENTRIES:
        message = f"The template has over {_MAX_ENTRIES:,} resources, and a factory holds 5,000"
        raise BudgetSpent(message, "Check that it is the right file.", "too-large")


def expand(template: Template, values: Mapping[str, Json], target: Target) -> Expansion:
    """Expands the template with `values`, by lower-case name. A parameter with no value is a missing Secret."""
    collector = Collector(target)
    scope, budget = DeploymentScope(target.subscription, target.resource_group), Budget()
    supplied = {**values, **(LINK_PARAMETERS if template.links else {}), template.factory_parameter: target.factory}
    main = TemplateEvaluator(template.main, supplied, scope, budget, template.factory_parameter)
    try:
        _limit_entries(len(template.main.resources))
        for position, content in enumerate(template.main.resources):
            if not is_link(content):
                entry = collector.entry(content, position, main)
                entry.location = template.main.location_of_resource(position)
                collector.add(entry)
        for position, link in enumerate(template.links):
            with suppress(Unusable):
                _follow(link.document, collector.entry(link.entry, position, main), collector, scope, budget)
        for document in template.more:
            evaluator = TemplateEvaluator(document, supplied, scope, budget, template.factory_parameter)
            for position, content in enumerate(document.resources):
                collector.add(collector.entry(content, position, evaluator))
        collector.finish()
    except BudgetSpent as error:
        collector.problems.append(Problem(error.code, f"{error}.", error.hint, main.location))
    dependencies = Dependencies((found.resource for found in collector.found.values()), target.factory)
    resources = {
        key: replace(found.resource, depends_on=dependencies.meant_by(found.depends_on) - {key})
        for key, found in collector.found.items()
    }
    uses = {key: found.uses for key, found in collector.found.items()}
    from_parameters = frozenset(key for key, found in collector.found.items() if found.from_parameters)
    return Expansion(resources, uses, collector.problems, frozenset(collector.left_out_by), from_parameters)


def expand_as_published(template: Template, values: Mapping[str, Json] | None = None) -> Expansion:
    """Expands the template with dev's values, for a made-up subscription and resource group."""
    return expand(template, values or {}, Target("subscription", "group", template.published_factory or "factory"))


def _follow(linked: Document, entry: Entry, collector: Collector, scope: DeploymentScope, budget: Budget) -> None:
    if not entry.is_deployed():
        collector.left_out_by |= entry.deciders
        return
    entry.refuse_unsupported()
    values, behind = {}, {}
    for name, expression in _passed(entry).items():
        trace = entry.trace(expression, name)
        if trace.errors:
            raise Unusable
        values[name.lower()] = trace.value
        behind[name.lower()] = entry.evaluator.settable(frozenset().union(*trace.reads.values())) - set(LINK_PARAMETERS)
    evaluator = LinkedEvaluator(linked, values, scope, budget, behind)
    for position, content in enumerate(linked.resources):
        child = collector.entry(content, position, evaluator)
        child.deciders |= entry.deciders
        collector.add(child)


def _passed(link: Entry) -> dict[str, Json]:
    """Returns the parameters that the master passes to a linked file, not yet evaluated."""
    properties = member(link.content, "properties")
    passed = member(properties, "parameters") or {}
    if not isinstance(passed, dict) or member(properties, "parametersLink") or member(link.content, "resources"):
        message = " is a link with more than a template and an object of parameters"
        raise link.unusable("bad-link", message, LINK_HINT)
    for name, holder in passed.items():
        if not isinstance(holder, dict) or find_key(holder, "value") is None:
            hint = "Pass it a parameter of the master. A Key Vault reference goes in the variable group."
            raise link.unusable("bad-link", f" passes {quoted(name)} without a 'value'", hint)
    return {name: member(holder, "value") for name, holder in passed.items()}
