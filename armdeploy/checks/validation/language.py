"""Rules on an expression by itself: its syntax, its functions and its date formats."""

import re
from collections.abc import Iterable, Iterator

from armdeploy.adf.expression_parser import Call
from armdeploy.adf.expressions import Expression
from armdeploy.adf.functions import DATE_FORMAT_POSITIONS, ENGINE_FUNCTIONS, FUNCTIONS, Function
from armdeploy.checks.validation.model import Fault, Subject
from armdeploy.core.problems import counted

_FUNCTION_NAMES = [each.name for each in FUNCTIONS.values()]
_CALL_AS_TEXT = re.compile(rf"(?<![\w@])@(?:{'|'.join(FUNCTIONS)})\(", re.IGNORECASE)
_QUOTED_IN_FORMAT = re.compile(r"""'[^']*+'|"[^"]*+"|\\.""")
_NOT_A_FIELD = re.compile(r"YY|DD")
_SWAPPED = re.compile(r"yy[-/._]?mm|mm[-/._]?(?:dd|yy)|[Hh]:?MM|MM:?ss")


def faults(subject: Subject) -> Iterator[Fault]:
    has_twelve_hours = False
    for expression in subject.expressions:
        if error := expression.parsed.error:
            hint = "Fix the expression. If the @ is meant as text, write @@."
            yield fault_in(subject, expression, "expression-syntax", f"is not a valid expression: {error}", hint)
            continue
        yield from _unevaluated(subject, expression)
        for call in expression.parsed.calls:
            yield from _signature(subject, expression, call)
            if call.function not in DATE_FORMAT_POSITIONS:
                continue
            fields = _QUOTED_IN_FORMAT.sub(" ", call.argument(DATE_FORMAT_POSITIONS[call.function]) or "")
            yield from _date_format(subject, expression, fields)
            if "hh" in fields and "t" not in fields and not has_twelve_hours:
                has_twelve_hours = True
                text = "formats a time with hh and no AM or PM"
                hint = "So 01:00 and 13:00 come out the same. For the 24-hour clock, write HH."
                yield fault_in(subject, expression, "twelve-hour-clock", text, hint, refuses=False)


def fault_in(
    subject: Subject,
    expression: Expression,
    code: str,
    text: str,
    hint: str,
    name: str = "",
    candidates: Iterable[str] = (),
    *,
    refuses: bool = True,
) -> Fault:
    place = subject.resource, expression.activity, expression.steps
    return Fault(code, *place, text, hint, name, candidates, expression.is_secret, refuses)


def _signature(subject: Subject, expression: Expression, call: Call) -> Iterator[Fault]:
    function, count = FUNCTIONS.get(call.function), len(call.arguments)
    if function is None and call.function not in ENGINE_FUNCTIONS:
        text = "calls the function {name}, which Data Factory does not have"
        hint = "Pipelines have other functions than data flows and ARM templates."
        yield fault_in(subject, expression, "unknown-function", text, hint, call.name, _FUNCTION_NAMES)
    elif function and not function.takes(count):
        text, hint = f"calls {{name}} with {counted(count, 'argument')}", f"It takes {_counts(function)}."
        yield fault_in(subject, expression, "argument-count", text, hint, call.name)


def _counts(function: Function) -> str:
    if function.most is None:
        return f"{function.least} or more"
    return f"{function.least} to {function.most}" if function.most > function.least else str(function.least or "none")


def _unevaluated(subject: Subject, expression: Expression) -> Iterator[Fault]:
    # Studio itself writes such text into user properties.
    if str(expression.steps[0]).lower() != "userproperties" and any(map(_CALL_AS_TEXT.search, expression.parsed.texts)):
        text = "holds an expression that is passed on as text"
        hint = "Only an @ at the very start is evaluated. Anywhere else, write @{...}."
        yield fault_in(subject, expression, "unevaluated", text, hint, refuses=False)


def _date_format(subject: Subject, expression: Expression, fields: str) -> Iterator[Fault]:
    hint = "The date comes out wrong, with no error. Write it like yyyy-MM-dd HH:mm:ss."
    if _NOT_A_FIELD.search(fields):
        text = "formats a date with YYYY or DD, which come out as those letters"
        yield fault_in(subject, expression, "date-format", text, hint, refuses=False)
    elif _SWAPPED.search(fields):
        text = "formats a date with mm (minutes) and MM (month) mixed up"
        yield fault_in(subject, expression, "date-format", text, hint, refuses=False)
