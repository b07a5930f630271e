"""An export does each piece of work once."""

from unittest.mock import patch

from armdeploy.sources import template
from armdeploy.sources.export import bodies, exporter, reading
from tests.source.git_mode import DEFINITION, TYPE, git_files, load, write
from tests.support import resources as r


def watched(module, name):
    return patch.object(module, name, wraps=getattr(module, name))


def test_an_export_repeats_no_work(project, tmp_path):
    pipeline = r.pipeline("P", *(r.wait(f"Wait {number}") for number in range(50)))
    definition = {f"{TYPE}/pipelines": {"properties": {"activities": [{"typeProperties": {"*": "-"}}]}}}
    write(tmp_path / "files", git_files(pipeline) | {DEFINITION: definition})
    with (
        watched(reading, "parse_json") as parse,
        watched(exporter, "reference_objects") as search,
        watched(bodies, "reference_objects") as search_again,
        watched(template, "digest") as digest,
    ):
        project.run("export", "--source", tmp_path / "files", "--out", "out")
    # The definition, and the pipeline: to export it, and for all the values that the template withholds.
    assert parse.call_count == 3
    assert (search.call_count, search_again.call_count, digest.call_count) == (1, 0, 0)


def test_a_reference_in_what_is_left_out_is_no_dependency(tmp_path):
    secret = {"type": "AzureKeyVaultSecret", "store": r.reference("LinkedService", "Vault"), "secretName": "sql"}
    dataset, trigger = r.dataset("D", "L"), r.trigger("T", "Gone")
    dataset["properties"]["linkedServiceName"]["parameters"] = {"undeclared": secret}
    trigger["properties"]["pipelines"][0]["parameters"] = {"password": secret}
    content = load(tmp_path, git_files(r.linked_service("Vault"), r.linked_service("L"), dataset, trigger)).main.content
    needs = [each for resource in content["resources"] for each in resource["dependsOn"]]
    assert needs == ["[concat(variables('factoryId'), '/linkedServices/L')]"]
