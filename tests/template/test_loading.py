import pytest

from armdeploy.core.jsonvalues import ABSENT
from armdeploy.core.problems import Refused
from armdeploy.secrets.values import Secret, VaultSecret
from tests.template.builders import as_bytes, document, load, text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"parameters": {"a": {"value": 1}}}, "is a parameters file"),
        ({"name": "Load", "properties": {}}, "Git mode"),
        ({"resources": {"a": {}}}, "symbolic names"),
        ({}, "no 'resources' list"),
        ([], "no 'resources' list"),
        (b"", "Not valid JSON"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ({"resources": [], "variables": []}, "'variables' is not an object"),
        (document(a=1, b=text(kind="float")), "'a' needs one of the types.*'b' needs"),
        (document(FACTORYNAME=text()), "declared twice"),
    ],
)
def test_what_is_no_template_is_refused(content, message):
    with pytest.raises(Refused, match=message) as caught:
        load(content)
    assert caught.value.problems[0].location.file == "dev/template.json"


def test_parameters_and_their_lines():
    template = load(
        b"""\xef\xbb\xbf{"Resources": [], "variables": {"parameters": {"Key": {}}},
        "PARAMETERS": { // "Key": {
            "a": {"type": "Object", "defaultValue": {"Key": "{"}},
            "Key": {"Type": "secureString"},
        }}"""
    )
    key = template.parameters["key"]
    assert (key.name, key.type, key.secure, key.has_default) == ("Key", "string", True, False)
    assert [template.location_of(name).line for name in ("A", "key", "nope")] == [3, 4, None]


def test_the_digest_ignores_bom_and_line_endings_only():
    data = as_bytes(document())
    assert load(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")).digest == load(data).digest
    assert load(data.replace(b"adf-dev", b"adf-other")).digest != load(data).digest


def test_published_values():
    derived, scoped = text("[concat(parameters('factoryName'), '-kv')]"), text("[resourceGroup().name]")
    template = load(document(derived=derived, scoped=scoped, unset=text(), secure=text("[[x]", "secureString")))
    values = [template.published_value(name) for name in ("Derived", "secure", "scoped", "unset", "it's not")]
    assert values == ["adf-dev-kv", "[x]", ABSENT, ABSENT, ABSENT]
    assert template.published_factory == "adf-dev"
    assert load(document(factoryName=text(" "))).published_factory is None


@pytest.mark.parametrize(
    ("declaration", "good", "bad", "violation"),
    [
        ({"type": "string", "allowedValues": ["a", "b"]}, "a", "A", 'must be one of "a", "b"'),
        ({"type": "array", "allowedValues": [1, 2]}, [2, 1], [True], "must hold only items among 1, 2"),
        ({"type": "int", "minValue": 1}, 1, 0, "must be at least 1"),
        ({"type": "int", "maxValue": 1}, 1, 2, "must be at most 1"),
        ({"type": "array", "maxLength": 1}, [1], [1, 2], "must be at most 1 items long"),
        ({"type": "secureString", "minLength": 3}, Secret("p"), Secret("p", "x"), "must be at least 3 characters long"),
        ({"type": "secureString", "allowedValues": ["a"]}, VaultSecret("p"), "b", "must be one of its allowedValues"),
    ],
)
def test_violations(declaration, good, bad, violation):
    parameter = load(document(p=declaration)).parameters["p"]
    assert (parameter.violation(good), parameter.violation(bad)) == (None, violation)
