"""The report and `render`'s resources as JSON. Run as a module, it prints the report's schema."""

import json
from collections.abc import Iterable

from armdeploy.adf.resources import Resource, Resources, report_order
from armdeploy.core.jsonvalues import Json
from armdeploy.report.document import Report
from armdeploy.report.lines import safe_json
from armdeploy.secrets.masking import Redactor, mask
from armdeploy.secrets.structure import SecureParameters


def render_json(report: Report) -> str:
    return safe_json(report.model_dump())


def render_resources(resources: Resources, redactor: Redactor, ignored: Iterable[Resource] = ()) -> str:
    """The `ignored` resources are not printed, but what is passed to their secure parameters is masked."""
    parameters = SecureParameters([*resources.values(), *ignored])
    ordered = [resources[key] for key in sorted(resources, key=report_order)]
    entries = [
        {"type": each.type, "name": each.name, "properties": masked_body(each, redactor, parameters)}
        for each in ordered
    ]
    return safe_json({"resources": entries})


def masked_body(resource: Resource, redactor: Redactor, parameters: SecureParameters) -> Json:
    """Returns all of a resource's body, safe to show."""
    return redactor.redact_value(mask(resource.body, parameters, resource.name))


def schema_text() -> str:
    schema = Report.model_json_schema(mode="serialization")
    # Not every field: one that is added within a version is missing from that version's earlier reports.
    schema["required"] = ["format", "version", *schema["required"], "problems", "changes"]
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
