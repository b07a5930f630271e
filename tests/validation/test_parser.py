import json
import random

import pytest

from armdeploy.adf.expression_parser import MAX_DEPTH, MAX_LENGTH, parse
from armdeploy.adf.resources import Resource
from armdeploy.checks.validation import language
from armdeploy.checks.validation.model import Subject


def refusals(text):
    subject = Subject(Resource("datasets", "d", {"typeProperties": {"path": text}}))
    return [each.code for each in language.faults(subject) if each.refuses]


def test_every_case_gets_the_verdict_of_microsofts_engine(shared):
    cases = json.loads((shared / "cases/adf-expressions.json").read_bytes())["cases"]
    assert {each["text"]: refusals(each["text"]) for each in cases} == {
        each["text"]: [] if each["valid"] else [each["fault"]] for each in cases
    }


@pytest.mark.parametrize(
    ("text", "functions"),
    [
        ("@@guid()", []),
        ("a@@{guid()} @guid()", []),
        ("it's @{concat('}''', guid())}/@{ item()?['a'].b }", ["guid", "concat", "item"]),
        ("@\n split('@{a()}', '/')[sub(2, +1.e0)]", ["sub", "split"]),
    ],
)
def test_the_calls_are_found(text, functions):
    assert ([call.function for call in parse(text).calls], parse(text).error) == (functions, None)


def test_limits_give_an_error_and_no_crash():
    assert parse("@" + "not(" * (MAX_DEPTH - 1) + "true" + ")" * (MAX_DEPTH - 1)).error is None
    assert "nested" in parse("@" + "not(" * 20_000).error
    assert "nested" in parse("@" + "item()[" * 10_000).error
    assert "long" in parse(f"@concat({'1,' * MAX_LENGTH}1)").error
    assert parse("@{1}" + "text " * MAX_LENGTH + "@{2}").error is None


def test_an_error_quotes_nothing_of_the_text():
    chance = random.Random(1)
    pieces = ["@", "@{", "}", "(", ")", "'", ",", ".", "?", "[", "]", " ", "hunter", "hunter(", "#", "\0", "7"]
    errors = [parse("@" + "".join(chance.choices(pieces, k=chance.randrange(12)))).error for _ in range(3000)]
    assert sum(map(bool, errors)) > 1000
    assert not any("hunter" in each or "#" in each for each in errors if each)
