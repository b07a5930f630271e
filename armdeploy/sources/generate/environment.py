"""The restricted Jinja environment that templates run in: its variables, filters and limits."""

import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Template, Undefined
from jinja2.filters import make_attrgetter
from jinja2.runtime import Context, Macro
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import missing

from armdeploy.config.variables import MACRO, Variables
from armdeploy.core.files import MEGABYTE
from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import Location
from armdeploy.core.similarity import did_you_mean
from armdeploy.core.yamltext import Text
from armdeploy.secrets.values import SECRET_GAP, Secret
from armdeploy.sources.generate import marks
from armdeploy.sources.generate.loader import COUNT_FILTER, INSPECT_FILTER, JOIN_FILTER, PRINT_FILTER, Loader

NAMESPACE = "variables"

_SECRET_MARK = re.compile(f"({marks.SECRET}{marks.NUMBER})")

RUNAWAY_CODE = "runaway-template"
MAX_STEPS = 200_000
MAX_INCLUDES = 10_000
MAX_CHARACTERS = 4 * MEGABYTE
MAX_NUMBER_BITS = 1024

_TAKE_A_WIDTH = {"batch", "center", "expandtabs", "ljust", "rjust", "slice", "zfill"}
_WIDE_FORMAT = re.compile(r"(?:%(?:\([^)]{0,99}\))?[-+ #.0-9]{0,9}?|\{[^{}]{0,99}?:[^{}]{0,9}?)(?:[0-9]{5}|[*{])")

# These pick and arrange items without reading them as text, so a secret may be among the items.
_ARRANGE = {
    *("batch", "count", "dictsort", "first", "groupby", "items", "last", "length", "list", "map", "max", "min"),
    *("reject", "rejectattr", "reverse", "select", "selectattr", "slice", "sort", "sum", "unique"),
}
_FOR_HTML_OR_RANDOM = ("pprint", "random", "urlize", "wordwrap", "xmlattr")
_STORE = ("append", "extend", "get", "insert", "setdefault", "update", "dict", "Namespace")


class SecretVariable:
    """A secret as a template sees it. It has no value to leak, and prints as a mark."""

    def __init__(self, name: str, mark: str) -> None:
        self._name, self._mark = name, mark

    def __str__(self) -> str:
        return self._mark

    __repr__ = __str__

    def _refuse(self, *_: Any) -> NoReturn:
        raise marks.misplaced_secret(self._name, "is tested or computed with")

    __bool__ = __eq__ = __lt__ = __gt__ = __hash__ = __len__ = __iter__ = __getitem__ = _refuse
    __add__ = __radd__ = __format__ = __int__ = __float__ = _refuse


class MissingVariable(StrictUndefined):
    """Fails with the variable's own problem when it is used, but still serves `default` and `is defined`."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(exc=lambda _: marks.Fault("missing-variable", message, hint))  # type: ignore[arg-type]


class TemplateVariables:
    def __init__(self, variables: Variables, where: Location) -> None:
        self._variables, self._where = variables, where
        self.defined = frozenset(variables.plain_values())
        """The groups' variables, in lower case. The environment's are left out, or PATH could fill a missing key."""
        self._found: dict[str, str | SecretVariable | MissingVariable] = {}
        self._secrets: list[tuple[str, Secret]] = []

    def find(self, name: str) -> str | SecretVariable | MissingVariable:
        if name not in self._found:
            self._found[name] = self._look_up(name)
        return self._found[name]

    def refuse_secret(self, text: str, misuse: str, where: Location | None = None) -> None:
        if mark := _SECRET_MARK.search(text):
            raise marks.misplaced_secret(self._secrets[marks.number_of(mark[0])][0], misuse, where)

    def with_secrets(self, text: str) -> str | Secret:
        """Returns the text, or a Secret if one was printed into it."""
        pieces = _SECRET_MARK.split(text)
        secrets = [self._secrets[marks.number_of(mark)][1] for mark in pieces[1::2]]
        if not secrets:
            return text
        pieces[1::2] = [secret.outline or SECRET_GAP for secret in secrets]
        outline = "".join(pieces)
        if missing := [secret for secret in secrets if secret.missing]:
            return Secret(missing[0].label, None, outline, public_outline=True)
        pieces[1::2] = [secret.value for secret in secrets]
        return Secret(secrets[0].label, "".join(pieces), outline, public_outline=True)

    def _look_up(self, name: str) -> str | SecretVariable | MissingVariable:
        if not MACRO.fullmatch(f"$({name})"):
            return MissingVariable(f"'{name}' cannot be a variable's name.", "Check the name.")
        problems, known = self._variables.problems, len(self._variables.problems)
        value = self._variables.expand(Text(f"$({name})", self._where))
        if absent := problems[known:]:
            # Not a problem yet: the template may have a default for it.
            del problems[known:]
            return MissingVariable(absent[0].message, absent[0].hint.replace("; write $$( for a literal $(", ""))
        if isinstance(value, Secret):
            self._secrets.append((name, value))
            return SecretVariable(name, marks.numbered(marks.SECRET, len(self._secrets) - 1))
        try:
            return marks.whole_characters(str(value))
        except UnicodeError:
            return MissingVariable(f"The variable '{name}' is not UTF-8 text.", "Set it again, as UTF-8.")


class Namespace:
    """What `variables` is in a template. The environment looks its attributes up."""

    __iter__ = None

    def __init__(self, variables: TemplateVariables) -> None:
        self._variables = variables

    def __contains__(self, name: object) -> bool:
        return not isinstance(self._variables.find(str(name)), MissingVariable)


def runaway(cause: str) -> marks.Fault:
    return marks.Fault(RUNAWAY_CODE, f"The template {cause}.", "Look for a loop or a recursion that runs away.")


def check_size(size: int) -> None:
    if size > MAX_CHARACTERS:
        raise runaway(f"builds a value or an output of over {MAX_CHARACTERS // MEGABYTE} MB")


class RenderBudget:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._steps = self._includes = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise runaway(f"takes over {MAX_STEPS:,} steps (turns of a loop, calls and filters) for one source file")

    def include(self) -> None:
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise runaway(f"includes or imports over {MAX_INCLUDES:,} times for one source file")

    def charge(self, value: Any) -> Any:
        """Charges the budget for making or reading `value`. A long value costs more."""
        size = len(value) if isinstance(value, str | bytes | list | tuple | dict | range) else 0
        check_size(size)
        self.spend(1 + size // (500 if isinstance(value, str) else 50))
        return value

    def join(self, pieces: Iterable[str], separator: str = "") -> str:
        taken, size = [], 0
        for piece in pieces:
            size += len(piece) + len(separator)
            check_size(size)
            taken.append(piece)
        return str(self.charge(separator.join(taken)))


def check_operation(operator: str, left: Any, right: Any) -> None:
    """Refuses an operation whose result would be far larger than its operands, before it runs."""
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
        if bits > MAX_NUMBER_BITS:
            raise runaway(f"computes a number of over {MAX_NUMBER_BITS:,} bits")
    elif operator == "*":
        repeated, times = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(repeated, Sequence) and isinstance(times, int):
            check_size(len(repeated) * times)
    elif operator == "%":
        check_call("format", left, (), {})


def check_call(name: str, subject: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> None:
    """Refuses a filter or method of `subject` whose result would be too large, before it runs."""
    given = [*arguments, *options.values()]
    text = subject if isinstance(subject, str) else ""
    texts = [each for each in given if isinstance(each, str)]
    widest = max([0, *(each for each in given if isinstance(each, int))])
    if name in _TAKE_A_WIDTH:
        check_size(widest * (1 + text.count("\t")))
    elif name == "indent":
        check_size(max([widest, *map(len, texts)]) * (1 + text.count("\n")))
    elif name == "replace" and len(texts) == 2:
        check_size(text.count(texts[0]) * len(texts[1]))
    elif name in ("format", "format_map") and _WIDE_FORMAT.search(text):
        raise runaway("formats a value to a width that is computed or over 9,999")


def as_text(value: Any) -> str:
    """Converts a value to text, with JSON's spelling of booleans."""
    if value is None:
        raise marks.empty_value()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str | int | float | SecretVariable | Undefined):
        return str(value)
    raise _unprintable(value)


def printed(value: Any) -> str:
    """Returns the output of `{{ value }}`."""
    if value is None:
        return marks.NOTHING
    text = as_text(value)
    # A lone comma is how loops separate their items.
    return marks.LOOKALIKE + text if marks.looks_like_syntax(text) and text.strip() != "," else text


def to_json(value: Any, budget: RenderBudget) -> str:
    return marks.JSON_START + json.dumps(_plain(value, budget), ensure_ascii=False, allow_nan=False) + marks.JSON_END


def _plain(value: Any, budget: RenderBudget) -> Json:
    budget.charge(value)
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Mapping):
        return {marks.as_typed(as_text(key)): _plain(child, budget) for key, child in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | SecretVariable):
        return [_plain(item, budget) for item in value]
    text = as_text(value)
    if marks.NOTHING in text:
        raise marks.empty_value()
    return marks.as_typed(text)


def _unprintable(value: Any) -> marks.Fault:
    if isinstance(value, Iterable):
        what = "mapping" if isinstance(value, Mapping) else "list"
        return marks.Fault(
            "bad-template", f"A {what} is used as text.", "Write {{ value | tojson }} to insert it whole."
        )
    hint = "Call a macro or method with (), and name a variable as in variables.env."
    return marks.Fault("bad-template", "Something that is not a value is used as one.", hint)


class _MissingKey(StrictUndefined):
    def __init__(self, hint: str | None = None, obj: Any = missing, name: Any = None, exc: Any = None) -> None:
        super().__init__(hint, obj, name, exc or self._fault)  # type: ignore[arg-type]

    def _fault(self, message: str) -> marks.Fault:
        name, holder = self._undefined_name, self._undefined_obj
        if self._undefined_hint or not isinstance(name, str):
            return marks.Fault("missing-key", f"A value is missing: {message.rstrip('.')}.", "Check the source file.")
        hint = f"Add it to the source file, or write {name} | default(...)."
        if holder is not missing and not isinstance(holder, dict):
            hint = "The source file has no mapping there; check its indentation."
        suggestion = did_you_mean(name, map(str, holder)) if isinstance(holder, dict) else ""
        return marks.Fault("missing-key", f"The key '{name}' is missing.", suggestion + hint)


def _default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    """Jinja's `default` filter, which here also applies to a key with no value."""
    return default_value if value is None or isinstance(value, Undefined) or (boolean and not value) else value


class _Context(Context):
    environment: "TemplateEnvironment"

    def resolve_or_missing(self, key: str) -> Any:
        value = super().resolve_or_missing(key)
        if value is not missing:
            return value
        variables = self.environment.variables
        if key.lower() in variables.defined:
            return variables.find(key)
        return _MissingKey(obj=dict.fromkeys(self.parent.keys() - self.environment.globals.keys()), name=key)


class TemplateEnvironment(SandboxedEnvironment):
    context_class = _Context
    intercepted_binops = frozenset(("+", "*", "**", "%"))

    def __init__(self, loader: Loader, variables: TemplateVariables) -> None:
        super().__init__(
            loader=loader, undefined=_MissingKey, optimized=False, auto_reload=False, extensions=["jinja2.ext.do"]
        )
        self._loader, self.variables, self.budget = loader, variables, RenderBudget()
        self.concat = self.budget.join  # type: ignore[method-assign]
        del self.globals["lipsum"]
        self.globals[NAMESPACE] = Namespace(variables)
        stock: dict[str, Callable[..., Any]] = dict(self.filters)
        self.filters = {name: self._guarded(name, stock[name]) for name in stock if name not in _FOR_HTML_OR_RANDOM}
        self.filters |= {
            "default": _default,
            "d": _default,
            "join": self._join,
            "safe": lambda value: value,
            "string": as_text,
            "tojson": lambda value, indent=None: to_json(value, self.budget),
            PRINT_FILTER: printed,
            JOIN_FILTER: self._join,
            COUNT_FILTER: self._counted,
            INSPECT_FILTER: self._inspected,
        }

    def join_path(self, template: str, parent: str) -> str:
        return self._loader.beside(template, parent)

    def _load_template(self, name: str, globals: Any) -> Template:
        self.budget.include()
        return super()._load_template(name, globals)

    def getattr(self, obj: Any, attribute: str) -> Any:
        # A source file's `keys` or `values` comes before the method of that name.
        if isinstance(obj, Namespace) or (isinstance(obj, dict) and attribute in obj):
            return self.getitem(obj, attribute)
        return super().getattr(self._inspected(obj), attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self.variables.find(as_text(argument)) if isinstance(obj, Namespace) else super().getitem(obj, argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        check_operation(operator, left, right)
        if operator == "%":
            self._read_whole([left, right], "is formatted")
        return self.budget.charge(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        if isinstance(function, Macro | Undefined):
            return self.budget.charge(super().call(context, function, *arguments, **options))
        name = getattr(function, "__name__", "")
        subject = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        if name == "join" and isinstance(subject, str):
            return self._join(arguments[0] if arguments else None, subject)
        # Jinja hands a loop's and a block's own variables to every call.
        given = {key: value for key, value in options.items() if key not in ("_loop_vars", "_block_vars")}
        check_call(name, subject, arguments, given)
        if name not in _STORE:
            self._read_whole([arguments, given], f"goes through {name}()")
        if name == "extend":
            self.budget.charge(subject)
        return self.budget.charge(super().call(context, function, *arguments, **options))

    def _guarded(self, name: str, stock: Callable[..., Any]) -> Callable[..., Any]:
        position = 1 if hasattr(stock, "jinja_pass_arg") else 0

        @functools.wraps(stock)
        def guarded(*arguments: Any, **options: Any) -> Any:
            subject, *rest = arguments[position:]
            if (
                name in ("indent", "trim")
                and isinstance(subject, str)
                and (marks.QUOTE in subject or marks.JSON_START in subject)
            ):
                # Indenting a piece of JSON must not change the values in it.
                return subject if name == "indent" else subject.strip()
            if name in _ARRANGE:
                self._inspected(subject, f"goes through the filter {name}")
            else:
                self._read_whole([subject, rest, options], f"goes through the filter {name}")
                if subject is None or (isinstance(subject, bool) and name not in ("int", "float")):
                    arguments = (*arguments[:position], as_text(subject), *rest)
            check_call(name, subject, rest, options)
            if name not in ("count", "first", "last", "length"):
                self.budget.charge(subject)
            return self.budget.charge(stock(*arguments, **options))

        return guarded

    def _join(self, items: Any, d: Any = "", attribute: str | int | None = None) -> str:
        pick = make_attrgetter(self, attribute)
        return self.budget.join((as_text(pick(item)) for item in self._counted(items)), as_text(d))

    def _counted(self, items: Iterable[Any] | None) -> Iterator[Any]:
        if isinstance(items, str):
            hint = "Make it a list in the source file, as in [a, b]."
            raise marks.Fault("bad-template", "A single value is used as a list.", hint)
        # `columns:` with nothing under it is an empty list.
        for item in () if items is None else items:
            self.budget.spend()
            yield item

    def _inspected(self, value: Any, misuse: str = "is tested or taken apart") -> Any:
        if isinstance(value, SecretVariable) or (isinstance(value, str) and marks.SECRET in value):
            self.variables.refuse_secret(str(value), misuse)
        return value

    def _read_whole(self, values: list[Any], misuse: str) -> None:
        while values:
            value = self._inspected(values.pop(), misuse)
            if isinstance(value, Mapping | list | tuple) and value:
                self.budget.spend(len(value))
                values += value.values() if isinstance(value, Mapping) else value
