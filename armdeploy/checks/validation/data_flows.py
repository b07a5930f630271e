"""Rules on the sources and sinks of a data flow. Its script is another language, which is not parsed."""

import re
from collections.abc import Iterator

from armdeploy.adf.activities import setting
from armdeploy.adf.expressions import Steps
from armdeploy.adf.kinds import DATAFLOWS
from armdeploy.adf.resources import Resource
from armdeploy.checks.validation.model import Fault
from armdeploy.core.jsonvalues import Json

_SETTINGS = "typeProperties"
_STEP_NAME = re.compile(r"~>\s*+(\w++)")


def faults(flow: Resource) -> Iterator[Fault]:
    kind = str(setting(flow.properties, "type")).lower()
    if kind in ("mappingdataflow", "flowlet"):
        yield from _script(flow)
    if kind == "mappingdataflow":
        yield from _missing_ends(flow)


def ends_of(flow: Resource) -> Iterator[tuple[Steps, Json]]:
    """Yields the sources and the sinks of a data flow."""
    for part in ("sources", "sinks") if flow.type == DATAFLOWS else ():
        yield from (((_SETTINGS, part, index), end) for index, end in enumerate(_listed(flow, part)))


def _listed(flow: Resource, part: str) -> list[Json]:
    return found if isinstance(found := setting(flow.properties, _SETTINGS, part), list) else []


def _script(flow: Resource) -> Iterator[Fault]:
    lines = [setting(flow.properties, _SETTINGS, "script") or "", *_listed(flow, "scriptLines")]
    if not all(isinstance(each, str) for each in lines):
        return
    script = "\n".join(lines)
    names = {name.lower(): name for name in _STEP_NAME.findall(script)}
    for steps, end in ends_of(flow):
        name = setting(end, "name")
        if isinstance(name, str) and name.lower() not in names and (name.isalnum() or f"~> {name}" not in script):
            text, hint = "is not in the data flow's script", "Open the data flow in Studio, and finish or remove it."
            yield Fault(
                "data-flow-script",
                flow,
                None,
                steps,
                text,
                hint,
                name,
                names.values(),
                stops_release=bool(script.strip()),
            )


def _missing_ends(flow: Resource) -> Iterator[Fault]:
    # A flowlet may hold the source or the sink.
    if any(setting(each, "flowlet") for each in _listed(flow, "transformations")):
        return
    if lacking := [part.removesuffix("s") for part in ("sources", "sinks") if not _listed(flow, part)]:
        text, hint = f"has no {' and no '.join(lacking)}", "It cannot run like this. Finish it or delete it."
        yield Fault("data-flow-ends", flow, None, (), text, hint, refuses=False)
