"""Expands pipeline templates, as far as ours use the language. Anything else is an error."""

import re

from ruamel.yaml import YAML

_EXPRESSION = re.compile(r"\$\{\{ (.+?) \}\}")


def load(path):
    return YAML(typ="safe").load(path)


def expand_file(path, given):
    document = load(path)
    declared = document.pop("parameters")
    assert given.keys() <= {each["name"] for each in declared}
    parameters = {each["name"]: given[each["name"]] if each["name"] in given else each["default"] for each in declared}
    return _expand(document, {"parameters": parameters}, path.parent)


def _evaluate(expression, scope):
    if call := re.fullmatch(r"replace\((\S+), '(.)', '(.)'\)", expression):
        return _evaluate(call[1], scope).replace(call[2], call[3])
    if call := re.fullmatch(r"join\('(.)', (\S+)\)", expression):
        return call[1].join(_evaluate(call[2], scope))
    name, member = expression.split(".") if "." in expression else (expression, None)
    return scope[name].get(member) if member else scope[name]


def _rounds(key, scope):
    """The scope of each round, if the key is an `each` or an `if`."""
    if condition := re.fullmatch(r"\$\{\{ if eq\((\S+), true\) \}\}", key):
        return [scope] if str(_evaluate(condition[1], scope)).lower() == "true" else []
    if not (loop := re.fullmatch(r"\$\{\{ each (\w+) in (\S+) \}\}", key)):
        return None
    items = _evaluate(loop[2], scope) or []
    items = [{"key": key, "value": value} for key, value in items.items()] if isinstance(items, dict) else items
    return [{**scope, loop[1]: item} for item in items]


def _expand(node, scope, folder):
    if isinstance(node, list):
        return [each for item in node for each in _expand_item(item, scope, folder)]
    if isinstance(node, dict):
        expanded = {}
        for key, value in node.items():
            if (rounds := _rounds(key, scope)) is None:
                expanded[_expand(key, scope, folder)] = _expand(value, scope, folder)
            for inner in rounds or ():
                expanded |= _expand(value, inner, folder)
        return expanded
    if not isinstance(node, str):
        return node
    if whole := re.fullmatch(r"\$\{\{ ([^}]+) \}\}", node):
        return _evaluate(whole[1], scope)
    return _EXPRESSION.sub(lambda found: _evaluate(found[1], scope), node)


def _expand_item(item, scope, folder):
    key, body = next(iter(item.items())) if isinstance(item, dict) else ("", None)
    if (rounds := _rounds(key, scope)) is not None:
        return [each for inner in rounds for each in _expand(body, inner, folder)]
    if key == "template":
        (inserted,) = expand_file(folder / body, _expand(item["parameters"], scope, folder)).values()
        return inserted
    return [_expand(item, scope, folder)]
