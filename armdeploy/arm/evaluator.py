"""Evaluates a template's expressions against its parameters and variables."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

from armdeploy.arm.calls import apply, find_function, read_member
from armdeploy.arm.errors import MAX_CHAIN, Budget, BudgetSpent, ExpressionError, over_limit, quoted
from armdeploy.arm.syntax import Call, Node, is_bracketed, is_copy_key, is_copy_loop, literal, parse
from armdeploy.arm.text_functions import from_units
from armdeploy.arm.values import GROUP_LOCATION, DeploymentScope, find_key, member, refuse_unknown_offline, type_name
from armdeploy.core.jsonvalues import Json, strings_in
from armdeploy.secrets.values import Secret, map_secrets

JsonPath: TypeAlias = tuple[str | int, ...]

# Costs, counted as characters of the budget. Without them, millions of tiny expressions would be free.
_READ_COST = 4
_STEP_COST = 64
_ERROR_COST = 2048
_MAY_CHANGE = frozenset((str, dict, list))
# Studio writes every name and dependency in this form, so a factory has tens of thousands.
_PREFIXED = re.compile(r"\[concat\(((?:parameters|variables)\('\w{1,99}'\)), '([^']{0,999})'\)\]")


class Outcome(NamedTuple):
    value: Json
    reads: frozenset[str]
    error: ExpressionError | None = None


@dataclass
class Trace:
    value: Json = None
    """The result, with null where an expression failed."""
    reads: dict[JsonPath, frozenset[str]] = field(default_factory=dict)
    """The parameters read at each path, by lower-case name. Those that object keys read are under ()."""
    errors: list[tuple[JsonPath, ExpressionError]] = field(default_factory=list)
    longest: int = 0
    """The length of the longest string in the result."""


def copy_loop_error() -> ExpressionError:
    return ExpressionError("A copy loop is not supported", "Write each item out in the template.", "copy-loop")


class Walk:
    def __init__(self, outcome_of: Callable[[str], Outcome], plain_keys: set[str]) -> None:
        """`plain_keys` collects the keys that are never evaluated. A template repeats a few of them throughout."""
        self._outcome_of, self._plain_keys = outcome_of, plain_keys
        self._trace = Trace()

    def over(self, value: Json) -> Trace:
        self._trace.value = self._visit(value, ())
        return self._trace

    def _visit(self, value: Json, path: JsonPath) -> Json:
        """Copies only the objects and lists in which something changes."""
        members: Iterable[tuple[str | int, Json]]
        result = value
        if type(value) is dict:
            if not self._plain_keys.issuperset(value) and not self._has_plain_keys(value):
                result = self._with_evaluated_keys(value, path)
            members = result.items()
        elif type(value) is list:
            members = enumerate(value)
        else:
            result = self._text(value, path, path) if type(value) is str else value
            length = len(result) if type(result) is str else max(map(len, strings_in(result)), default=0)
            self._trace.longest = max(self._trace.longest, length)
            return result
        # Most of a template is plain text, which this loop passes without a call.
        for step, child in members:
            kind = type(child)
            if kind is str and (not child or child[0] != "["):
                if len(child) > self._trace.longest:
                    self._trace.longest = len(child)
            elif child and kind in _MAY_CHANGE and (new := self._visit(child, (*path, step))) is not child:
                result = value.copy() if result is value else result
                result[step] = new
        return result

    def _has_plain_keys(self, holder: dict[str, Json]) -> bool:
        self._plain_keys.update(key for key in holder if "[" not in key and not is_copy_key(key, []))
        return not any("[" in key or is_copy_key(key, child) for key, child in holder.items())

    def _text(self, text: str, path: JsonPath, reader: JsonPath) -> Json:
        if not is_bracketed(text):
            return text
        if text[1] == "[":
            return text[1:]
        value, reads, error = self._outcome_of(text)
        if reads:
            self._trace.reads[reader] = reads.union(self._trace.reads.get(reader, ()))
        if error:
            self._trace.errors.append((path, error))
        return value

    def _with_evaluated_keys(self, holder: dict[str, Json], path: JsonPath) -> dict[str, Json]:
        """Evaluates an object's keys. Like ARM, it goes one by one, and refuses a name that another key has."""
        result: dict[str, Json] = {}
        taken = Counter(map(str.lower, holder))
        for written, child in holder.items():
            if is_copy_loop(written, child):
                self._trace.errors.append((path, copy_loop_error()))
            elif not is_bracketed(written):
                # ARM takes an empty list under "copy" for zero loops, and drops it.
                if child or not is_copy_key(written, child):
                    result[written] = child
            elif (key := self._key(written, taken, path)) is not None:
                result[key] = child
        return result

    def _key(self, written: str, taken: Counter[str], path: JsonPath) -> str | None:
        errors_before = len(self._trace.errors)
        key = self._text(written, path, ())
        if isinstance(key, str) and not taken[key.lower()]:
            taken[written.lower()] -= 1
            taken[key.lower()] += 1
            return key
        if len(self._trace.errors) == errors_before:
            self._trace.errors.append((path, _bad_key(key)))
        return None


def _bad_key(key: Json) -> ExpressionError:
    if isinstance(key, Secret):
        message = f"An object's key depends on {quoted(key.label)}, which is secret or has no value"
        return ExpressionError(message, "Give it a value that is not secret.")
    if isinstance(key, str):
        return ExpressionError(f"The key {quoted(key)} appears twice in one object")
    return ExpressionError(f"An object's key must be a string, not of type {type_name(key)}")


class Evaluator:
    """Evaluates one template. `values` are literal. Defaults and variables are evaluated once, when first read.

    Without a scope, the functions that need one fail. Linked templates share one budget.
    """

    def __init__(
        self,
        template: dict[str, Json],
        values: Mapping[str, Json],
        scope: DeploymentScope | None,
        budget: Budget | None = None,
        literals: dict[int, Trace] | None = None,
    ) -> None:
        """`literals` keeps the objects in which nothing is evaluated. Evaluators of one template can share it."""
        self._declared = {section: _by_lower_case(member(template, section)) for section in ("parameters", "variables")}
        self._values = {name.lower(): value for name, value in values.items()}
        self._scope = scope
        self._budget = budget or Budget()
        self._outcomes: dict[str, Outcome] = {}
        self._literals = {} if literals is None else literals
        self._plain_keys: set[str] = set()
        self._open: list[str] = []
        self._reads: set[str] = set()

    def evaluate(self, value: Json) -> Json:
        """Returns the value with every expression evaluated. Raises the first ExpressionError."""
        trace = self.trace(value)
        self._reads.update(*trace.reads.values())
        if trace.errors:
            raise trace.errors[0][1].with_traceback(None)
        return trace.value

    def trace(self, value: Json, *, defers_location: bool = False) -> Trace:
        """Evaluates a value, collecting errors and the parameters read at each path. Raises only BudgetSpent.

        With `defers_location`, a value that is the resource group's location, and nothing more, is GROUP_LOCATION.
        The result shares its unchanged parts with the template, so never change it in place.
        """
        if known := self._literals.get(id(value)):
            return known
        trace = Walk(self._place_or_location if defers_location else self._place, self._plain_keys).over(value)
        if trace.value is value and type(value) is dict:
            self._literals[id(value)] = trace
        return trace

    def parameter(self, name: str) -> Json:
        return self.evaluate(f"[parameters({literal(name)})]")

    def default_of(self, name: str, declaration: Json) -> Json:
        """Returns the value of a parameter that was not supplied."""
        if not isinstance(declaration, dict) or find_key(declaration, "defaultValue") is None:
            raise ExpressionError(f"The parameter {quoted(name)} has no value", "Supply one.", "unset-parameter")
        return self.evaluate(member(declaration, "defaultValue"))

    def _place(self, text: str) -> Outcome:
        outcome = self._outcomes.get(text) or self._prefixed(text) or self._evaluated(text)
        self._budget.spend((_ERROR_COST if outcome.error else _STEP_COST) + _READ_COST * len(outcome.reads))
        try:
            self._budget.spend_on(outcome.value)
        except BudgetSpent:
            raise
        except ExpressionError as error:
            outcome = self._outcomes[text] = Outcome(None, outcome.reads, error)
        if isinstance(outcome.value, dict | list):
            # Each path gets its own copy.
            return outcome._replace(value=map_secrets(outcome.value, lambda secret: secret))
        return outcome

    def _evaluated(self, text: str) -> Outcome:
        return self._remember(text, partial(self._expression, text))

    def _prefixed(self, text: str) -> Outcome | None:
        """Joins a parameter or variable to a literal without parsing, if that is all that the expression does."""
        if not (found := _PREFIXED.fullmatch(text)):
            return None
        start = f"[{found[1]}]"
        prefix = self._outcomes.get(start) or self._evaluated(start)
        return Outcome(from_units(prefix.value + found[2]), prefix.reads) if type(prefix.value) is str else None

    def _place_or_location(self, text: str) -> Outcome:
        outcome = self._place(text)
        is_deferred = outcome.error and outcome.error.code == "not-known-offline" and self._is_group_location(text)
        return Outcome(GROUP_LOCATION, outcome.reads) if is_deferred else outcome

    def _is_group_location(self, text: Json) -> bool:
        """Follows an expression that failed offline through the defaults and variables that only pass it on."""
        node = parse(text) if isinstance(text, str) and is_bracketed(text) else None
        if not isinstance(node, Call):
            return False
        name = node.name.lower()
        if name not in self._declared or node.accesses or not isinstance(node.arguments[0], str):
            return name == "resourcegroup" and [str(each).lower() for each in node.accesses] == ["location"]
        _, declaration = self._declared[name][node.arguments[0].lower()]
        return self._is_group_location(declaration if name == "variables" else member(declaration, "defaultValue"))

    def _remember(self, subject: str, compute: Callable[[], Json]) -> Outcome:
        outer, self._reads = self._reads, set()
        value, error = None, None
        try:
            value = compute()
        except BudgetSpent:
            raise
        except ExpressionError as failure:
            error = failure.with_traceback(None)
        except RecursionError:
            error = over_limit("The expression and the variables that it reads are nested too deeply")
        finally:
            reads, self._reads = frozenset(self._reads), outer
        self._budget.spend(_READ_COST * len(reads))
        outcome = self._outcomes[subject] = Outcome(value, reads, error)
        return outcome

    def _expression(self, text: str) -> Json:
        tree = parse(text)
        self._budget.spend(len(text) + _STEP_COST * (4 + sum(map(text.count, "(,["))))
        return self._node(tree)

    def _node(self, node: Node) -> Json:
        if not isinstance(node, Call):
            return node
        name = node.name.lower()
        if name in self._declared:
            value = self._look_up(name, [self._node(argument) for argument in node.arguments])
        elif name == "if" and len(node.arguments) == 3:
            value = self._choose(*node.arguments)
        elif name in ("and", "or") and len(node.arguments) > 1:
            value = self._combine(name, node.arguments)
        else:
            function = find_function(node.name)
            value = apply(function, [self._node(argument) for argument in node.arguments], self._scope, self._budget)
        for position, access in enumerate(node.accesses):
            step = self._node(access)
            if position == 0:
                refuse_unknown_offline(node.name, value, step)
            value = read_member(value, step, self._budget)
        return value

    def _choose(self, condition_node: Node, when_true: Node, when_false: Node) -> Json:
        condition = self._node(condition_node)
        if isinstance(condition, bool):
            return self._node(when_true if condition else when_false)
        branches = [None, None]
        if isinstance(condition, Secret):
            for index, (node, taken_if) in enumerate([(when_true, True), (when_false, False)]):
                # A branch that is not taken may fail. If the condition comes from Key Vault, ARM may take either.
                needed = condition.value is taken_if or (condition.value is None and not condition.missing)
                with suppress(*(() if needed else (ExpressionError,))):
                    branches[index] = self._node(node)
        return apply(find_function("if"), [condition, *branches], self._scope, self._budget)

    def _combine(self, name: str, nodes: tuple[Node, ...]) -> Json:
        decisive = name == "or"
        operands: list[Json] = [not decisive]
        for node in nodes:
            operand = self._node(node)
            if operand is decisive and all(isinstance(earlier, bool | Secret) for earlier in operands):
                return decisive
            operands.append(operand)
            if isinstance(operand, Secret) and operand.value is decisive:
                break
        return apply(find_function(name), operands, self._scope, self._budget)

    def _look_up(self, section: str, arguments: list[Json]) -> Json:
        if len(arguments) != 1 or not isinstance(arguments[0], str):
            raise ExpressionError(f"{section}() takes one name, as a string that is not secret")
        self._budget.spend(len(arguments[0]))
        lower = arguments[0].lower()
        if lower not in self._declared[section]:
            raise self._undeclared(section, arguments[0])
        name, declaration = self._declared[section][lower]
        if section == "variables":
            return self._resolve(f"the variable {quoted(name)}", name, partial(self.evaluate, declaration))
        self._reads.add(lower)
        if lower in self._values:
            return self._values[lower]
        return self._resolve(f"the parameter {quoted(name)}", name, partial(self.default_of, name, declaration))

    def _resolve(self, origin: str, name: str, compute: Callable[[], Json]) -> Json:
        subject = origin + name
        if subject not in self._outcomes:
            if subject in self._open:
                raise ExpressionError(f"The value of {origin} depends on itself")
            if len(self._open) >= MAX_CHAIN:
                raise over_limit(f"Over {MAX_CHAIN} variables and defaults refer to one another in a chain")
            self._open.append(subject)
            try:
                self._remember(subject, compute)
            finally:
                self._open.pop()
        value, reads, error = self._outcomes[subject]
        self._budget.spend(len(reads))
        self._reads |= reads
        if error:
            error.origin = error.origin or origin
            raise error.with_traceback(None)
        return value

    def _undeclared(self, section: str, name: str) -> ExpressionError:
        declared = self._declared[section]
        if section == "variables" and is_copy_loop(*declared.get("copy", ("", None))):
            return copy_loop_error()
        hint = f"Fix the name, or declare it under {section} in the template."
        return ExpressionError(f"The template has no {section[:-1]} {quoted(name)}", hint)


def _by_lower_case(section: Json) -> dict[str, tuple[str, Json]]:
    return {name.lower(): (name, value) for name, value in section.items()} if isinstance(section, dict) else {}
