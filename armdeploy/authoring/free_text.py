"""Finds the names in SQL, paths and other free text that may belong to one environment."""

import re
from itertools import filterfalse

from armdeploy.adf.addresses import looks_like_sql
from armdeploy.core.paths import PropertyPath

_COMPUTED = "$"
_INTERPOLATION = re.compile(r"@\{[^{}]*+\}")
_SQL_COMMENT = re.compile(r"--[^\n]*+|/\*.*?(?:\*/|\Z)", re.DOTALL)
_SQL_NAME = r"""(?:\[[^\]\[]++\]|"[^"]++"|`[^`]++`|(?<![\w$#@/:-])(?![0-9])[\w$#-]++)"""
_DATABASE = re.compile(
    # The first of three names in a row is a database or a linked server. An expression may add the third.
    rf"(?<!\.)({_SQL_NAME})\.{_SQL_NAME}?\.(?![.\s])"
    rf"|\bopenquery\s*+\(\s*+({_SQL_NAME})"
    rf"|(?:\A|[;\n'])[ \t]*+use\b[ \t]*+(?:(?:database|catalog|warehouse)\s++)?({_SQL_NAME})"
    r"(?![ \t]++(?!select|insert|update|delete|merge|truncate|exec|create|alter|drop|declare|with)\w)",
    re.IGNORECASE,
)
_DATABASE_ON_LINKED_SERVER = re.compile(rf"(?<!\.){_SQL_NAME}\.({_SQL_NAME})\.{_SQL_NAME}?\.(?![.\s])")
_NAMES_AN_OBJECT = re.compile(r"(?:procedure|table)(?:name)?\Z", re.IGNORECASE)
_ON_EVERY_SERVER = frozenset(("dbo", "sys", "public", "information_schema", "master", "tempdb", "msdb"))

_NAME = re.compile(r"[\w./-]++")
_WORD_BOUNDARY = re.compile(r"[_./-]|(?<=[a-z0-9])(?=[A-Z])")
_PROD = re.compile(r"prod(?!u[ck])|prd|(?<![\w-])production(?![\w-])", re.IGNORECASE)
# In a column's name, `prod` is short for `product`.
_PRODUCT_COLUMN = re.compile(r"(?:\w++\.)?pro?d_?(?:id|key|code|name|no)", re.IGNORECASE)


def databases_in(text: str, path: PropertyPath) -> set[str]:
    """Returns the databases that SQL, or the name of a table or procedure, reaches into. All are in lower case."""
    key = next((step for step in reversed(path) if isinstance(step, str) and step != "value"), "")
    if not (looks_like_sql(text) or _NAMES_AN_OBJECT.search(key)):
        return set()
    sql = _INTERPOLATION.sub(_COMPUTED, _without_comments(text))
    found = (*_DATABASE.finditer(sql), *_DATABASE_ON_LINKED_SERVER.finditer(sql))
    names = {each[each.lastindex or 1].strip('[]"`').lower() for each in found}
    return {each for each in names if _COMPUTED not in each} - _ON_EVERY_SERVER


def named_after(environment: str, text: str) -> set[str]:
    """Returns the names and paths that have the environment's name in them, or `prod`. All are in lower case."""
    own, names = _words(environment), filterfalse(_PRODUCT_COLUMN.fullmatch, _NAME.findall(_without_comments(text)))
    return {each.strip(".").lower() for each in names if _PROD.search(each) or own in _words(each)}


def _without_comments(text: str) -> str:
    return _SQL_COMMENT.sub(" ", text) if looks_like_sql(text) else text


def _words(name: str) -> str:
    return f" {' '.join(_WORD_BOUNDARY.split(name))} ".lower()
