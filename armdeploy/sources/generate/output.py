"""Turns a template's marked output into resources. This is the one place where values are escaped."""

import json
import re
from collections.abc import Sequence

from armdeploy.adf.kinds import (
    CDCS,
    CREDENTIALS,
    DATAFLOWS,
    DATASETS,
    ENDPOINTS,
    GLOBAL_PARAMETERS,
    KINDS,
    LINKED_SERVICES,
    PIPELINES,
    RUNTIMES,
    TRIGGERS,
    Kind,
    find_kind,
)
from armdeploy.adf.resources import Resource
from armdeploy.core.jsontext import Json, parse_json
from armdeploy.core.paths import transform
from armdeploy.core.problems import Location, Refused
from armdeploy.core.similarity import did_you_mean
from armdeploy.sources.generate.environment import TemplateVariables
from armdeploy.sources.generate.marks import (
    ANY_MARK,
    BACKSLASH,
    JSON_END,
    JSON_START,
    LINE,
    LOOKALIKE,
    NOTHING,
    NUMBER,
    QUOTE,
    SECRET,
    Fault,
    as_typed,
    empty_value,
    number_of,
    whole_characters,
)

_TOKEN = re.compile(
    rf"{QUOTE}(?P<string>(?:[^{QUOTE}{BACKSLASH}]++|{BACKSLASH}.)*+){QUOTE}"
    rf"|{JSON_START}(?P<json>[^{JSON_START}{JSON_END}]*+){JSON_END}"
    rf"|(?P<line>{LINE}{NUMBER})"
    rf"|(?P<comment>//[^\n]*+|/\*.*?\*/)"
    rf"|(?P<syntax>(?:[\s0-9.,:+\-eE\[\]{{}}]|true|false|null|{NOTHING})++)"
    rf"|(?P<other>{SECRET}{NUMBER}|.)",
    re.DOTALL,
)
_ESCAPE = re.compile(f"((?:{BACKSLASH}(?:u[0-9a-fA-F]{{4}}|.))+)", re.DOTALL)
_QUOTE_IT = 'Text goes inside quotes, as in "{{ value }}"; a list or mapping needs {{ value | tojson }}.'

_FORM = 'A resource is {"name": "...", "properties": {...}}, as Studio keeps it in Git.'
_KEYS = ("name", "type", "properties")
_SAY_NOTHING = ("apiVersion", "etag", "id")
_BY_GIT_FOLDER = {kind.git_folder.rpartition("/")[2].lower(): kind for kind in KINDS.values()}
_BY_PROPERTY = {
    "activities": PIPELINES,
    "linkedServiceName": DATASETS,
    "privateLinkResourceId": ENDPOINTS,
    "sourceConnectionsInfo": CDCS,
    "SourceConnectionsInfo": CDCS,
}
_BY_OWN_TYPE = {
    **dict.fromkeys(("MappingDataFlow", "WranglingDataFlow", "Flowlet"), DATAFLOWS),
    **dict.fromkeys(("Managed", "SelfHosted", "Airflow"), RUNTIMES),
    **dict.fromkeys(("ManagedIdentity", "ServicePrincipal"), CREDENTIALS),
}
_LINKED_SERVICE_KEYS = {"type", "typeProperties", "annotations", "connectVia", "description", "parameters", "version"}


def assemble(output: str, lines: Sequence[Location], start: Location, variables: TemplateVariables) -> Json:
    """The JSON value, with marks still in the place of secrets. No output is an empty list."""
    pieces, origins = [], [Location(start.file, 1)]
    for token in _TOKEN.finditer(output):
        kind = token.lastgroup or ""
        if kind == "line":
            # One line of JSON for each mark, so that the parser's line leads back to the template's.
            pieces.append("\n")
            origins.append(lines[number_of(token[0])])
        elif kind == "string":
            pieces.append(json.dumps(_string(token[kind], origins[-1]), ensure_ascii=False))
        elif kind in ("json", "syntax"):
            pieces.append(re.sub(r"\s", " ", token[kind]).replace(NOTHING, "null") if kind == "syntax" else token[kind])
        elif kind == "other":
            raise _stray(token[0], variables, origins[-1])
    text = "".join(pieces)
    try:
        return parse_json(text, start.file) if text.strip() else []
    except Refused as refusal:
        problem = refusal.problems[0]
        where = origins[min((problem.location and problem.location.line) or 1, len(origins)) - 1]
        cause = re.sub(r"^Not valid JSON: | \(column \d+\)|\.$", "", problem.message)
        several = "Several resources go in a list: [{...}, {...}]."
        hint = several if cause == "Extra data" else f"Check the commas and brackets there and just above. {_QUOTE_IT}"
        raise _invalid(cause, hint, where) from None


def _string(marked: str, where: Location) -> str:
    """The template's own escapes mean what they do in JSON; everything else means itself."""
    if NOTHING in marked:
        raise empty_value(where)
    pieces = _ESCAPE.split(marked)
    try:
        pieces[1::2] = [whole_characters(json.loads(f'"{as_typed(escapes)}"')) for escapes in pieces[1::2]]
    except ValueError:
        raise _invalid("a backslash begins no escape", "In the template, write it twice.", where) from None
    return as_typed("".join(pieces))


def _stray(text: str, variables: TemplateVariables, where: Location) -> Fault:
    variables.refuse_secret(text, "is printed outside a string", where)
    if text == QUOTE:
        return _invalid("a quote is never closed", "Look for a missing quote there or above.", where)
    if text != LOOKALIKE and ANY_MARK.match(text):
        return _invalid("a piece of it is cut off or out of place", "Check the backslashes and filters there.", where)
    return _invalid("text stands outside a string, on this line or just below", _QUOTE_IT, where)


def _invalid(cause: str, hint: str, where: Location) -> Fault:
    return Fault("bad-output", f"The output is not valid JSON: {cause}.", hint, where)


def stated_kind(name: str) -> Kind:
    kind = find_kind(name) or _BY_GIT_FOLDER.get(name.lower())
    if kind is None:
        types = [each for each in KINDS if each != GLOBAL_PARAMETERS]
        hint = f"{did_you_mean(name, types)}The types are {', '.join(types)}."
        raise Fault("unknown-type", f"'{name}' is no type of resource.", hint)
    if kind.type == GLOBAL_PARAMETERS:
        raise Fault("unknown-type", "Global parameters cannot be generated.", "Set them under global_parameters:.")
    return kind


def read_resource(item: Json, default: Kind | None, source: Location, variables: TemplateVariables) -> Resource:
    if not isinstance(item, dict) or not isinstance(item.get("properties"), dict):
        raise Fault("bad-output", "The output holds something that is no resource.", _FORM)
    name, stated = item.get("name"), item.get("type")
    if not isinstance(name, str):
        raise Fault("bad-output", "A resource has no name in quotes.", _FORM)
    variables.refuse_secret(f"{name} {stated if isinstance(stated, str) else ''}", "is in a resource's name or type")
    if unknown := [key for key in item if key not in _KEYS + _SAY_NOTHING]:
        hint = did_you_mean(unknown[0], _KEYS) + _FORM
        raise Fault("bad-output", f"A resource has the unknown key '{unknown[0]}' beside its properties.", hint)
    kind = stated_kind(str(stated)) if stated is not None else default or _inferred_kind(item["properties"])
    if not kind.accepts_name(name) or ANY_MARK.search(name):
        raise Fault("bad-name", f"'{name}' cannot be the name of a {kind.noun}.", f"It takes {kind.name_rule}.", source)
    parent = "default" if kind.parent_type else None
    return Resource(kind.type, name, _with_secrets(item["properties"], variables), parent, location=source)


def _inferred_kind(properties: dict[str, Json]) -> Kind:
    found = {resource_type for key, resource_type in _BY_PROPERTY.items() if key in properties}
    own_type = properties.get("type")
    if isinstance(own_type, str):
        if own_type.endswith("Trigger") or own_type in _BY_OWN_TYPE:
            found.add(_BY_OWN_TYPE.get(own_type, TRIGGERS))
        elif "typeProperties" in properties and properties.keys() <= _LINKED_SERVICE_KEYS:
            found.add(LINKED_SERVICES)
    if len(found) != 1:
        hint = 'State it beside the name, as in "type": "pipelines", or with type: under generate:.'
        raise Fault("unknown-type", "A resource's type cannot be told from its properties.", hint)
    return KINDS[found.pop()]


def _with_secrets(properties: Json, variables: TemplateVariables) -> Json:
    def convert(value: Json, key: str) -> Json:
        variables.refuse_secret(key, "is in a key")
        _refuse_half_character(key)
        if not isinstance(value, str):
            return value
        if key == "referenceName":
            variables.refuse_secret(value, "is in the name of a reference")
        return _refuse_half_character(variables.with_secrets(value))

    return transform(properties, convert)


def _refuse_half_character(value: Json) -> Json:
    if isinstance(value, str) and ANY_MARK.search(value):
        hint = "Do not cut up or reverse a piece of the template's own JSON."
        raise Fault("bad-output", "A string in the output holds half a character.", hint)
    return value
