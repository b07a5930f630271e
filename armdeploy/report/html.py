"""The report as one self-contained page. Only the graph and the filters need a script."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import counted
from armdeploy.report.advice import advice_groups
from armdeploy.report.answers import (
    by_outcome,
    negative_answers,
    schedules_by_urgency,
    triggers_by_urgency,
    value_groups,
)
from armdeploy.report.change_lines import remarks
from armdeploy.report.document import GraphNode, Report, Setting
from armdeploy.report.drawing import draw_if_readable
from armdeploy.report.flow import entries_in
from armdeploy.report.lines import cut, escape_control, safe_html
from armdeploy.report.links import Ids, activity_links, body_parts
from armdeploy.report.outline import Outline, as_text
from armdeploy.report.repeats import RepeatedEdit, arranged
from armdeploy.report.text import NOT_READ
from armdeploy.report.values import is_harmless

_MOST_OPEN = 40
"""With more changes than this, each starts folded."""
_LONGEST_VALUE = 20_000
_LONGEST_AT_TOP = 300
_STYLES = ("page.css", "graph.css", "flow.css")
_SCRIPTS = ("filters.js", "graph.js", "reading.js")


def render_html(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("armdeploy.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: escape_control(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(value=_value, counted=counted, remarks=lambda change: "; ".join(remarks(change)))
    environment.filters.update(brief=lambda value: _value(value, _LONGEST_AT_TOP), draw=draw_if_readable)
    environment.filters["worth_showing"] = _worth_showing
    environment.tests.update(edit=lambda entry: isinstance(entry, RepeatedEdit))
    ids = Ids()
    environment.globals.update(id_of=ids, arranged=arranged, body_parts=body_parts, entries_in=entries_in)
    environment.globals["activity_links"] = partial(activity_links, ids=ids)
    style, script = "".join(map(_asset, _STYLES)), "".join(map(_asset, _SCRIPTS))
    changes = [*report.deletions, *report.of("update"), *report.of("create"), *report.of("resend")]
    deferred = {each.resource for each in report.deferred}
    page = environment.get_template("page.html.j2").render(
        report=report,
        changes=changes,
        by_label={change.label: change for change in changes},
        answers=negative_answers(report),
        by_outcome=by_outcome(report),
        schedules=schedules_by_urgency(report),
        triggers=triggers_by_urgency(report),
        values=value_groups(report.values),
        advice=advice_groups(report.advice),
        actions=Counter(change.action for change in changes),
        types=Counter(change.type for change in changes),
        outcomes=Counter(change.outcome for change in changes if report.state),
        starts_open=len(changes) <= _MOST_OPEN,
        graph=json.dumps([_node(each, deferred) for each in report.graph], separators=(",", ":")),
        most_open=_MOST_OPEN,
        not_read=NOT_READ,
        style=Markup(style),
        script=Markup(script),
        policy=Markup(
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
            "base-uri 'none'; form-action 'none'"
        ),
    )
    return safe_html(page)


def _node(node: GraphNode, deferred: Collection[str]) -> list[Json]:
    state = "deferred" if f"{node.type}/{node.name}" in deferred else "affected" if node.affected else "unchanged"
    return [escape_control(node.type), escape_control(node.name), list(map(escape_control, node.uses)), state]


def _worth_showing(settings: Iterable[Setting]) -> list[Setting]:
    """Puts what the environment sets first, and leaves out what is inherited and harmless."""
    shown = (each for each in settings if not (each.inherited and is_harmless(each.value)))
    return sorted(shown, key=lambda each: each.inherited)


def _asset(name: str) -> str:
    return (files("armdeploy.report") / "page" / name).read_text(encoding="ascii")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _value(value: Json, most: int = _LONGEST_VALUE) -> Markup:
    """Formats a value. Text of several lines stays as it is; anything else is JSON, which tells "1" from 1."""
    text = value if isinstance(value, str) and "\n" in value else json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict | list) and len(text) > 100:
        text = as_text(Outline(value).rows)
    return Markup("\n").join(escape_control(row.removesuffix("\r")) for row in cut(text, most).split("\n"))
