"""The report and `render`'s resources as JSON. Run as a module, it prints the report's schema."""

import json

from armdeploy.adf.resources import Resource, Resources, report_order
from armdeploy.core.jsonvalues import Json
from armdeploy.report.document import Report
from armdeploy.report.lines import safe_json
from armdeploy.secrets.classifier import may_contain_secret
from armdeploy.secrets.masking import Redactor, mask


def render_json(report: Report) -> str:
    return safe_json(report.model_dump())


def render_resources(resources: Resources, redactor: Redactor) -> str:
    ordered = [resources[key] for key in sorted(resources, key=report_order)]
    entries = [{"type": each.type, "name": each.name, "properties": _masked(each, redactor)} for each in ordered]
    return safe_json({"resources": entries})


def _masked(resource: Resource, redactor: Redactor) -> Json:
    known = redactor.within(resource.text)
    needs_masking = known or resource.secrets or may_contain_secret(resource.text)
    return known.redact_value(mask(resource.body)) if needs_masking else resource.body


def schema_text() -> str:
    schema = Report.model_json_schema(mode="serialization")
    # Not every field: one that is added within a version is missing from that version's earlier reports.
    schema["required"] = ["format", "version", *schema["required"], "problems", "changes"]
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
