"""One change as lines of text: its title, what differs and what that affects."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from armdeploy.adf.activities import is_activity
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import Named, format_path, parse_path
from armdeploy.core.problems import counted
from armdeploy.report.document import ChangeEntry, Difference, DiffLine, Piece, Reach, Setting
from armdeploy.report.lines import COLOURS, SIGNS, Line, brief, cut, line, signed_line

_MOST_LINES = 60
_MOST_WORDS = 100
_VALUE = 300
_OVERRIDDEN_VALUE = 4000
_WIDTH = 80

_FEWEST = 3


def change_lines(change: ChangeEntry) -> Iterator[Line]:
    sign, said = SIGNS[change.action], "; ".join(remarks(change))
    yield signed_line(2, sign, (change.label, f"bold {COLOURS[sign]}"), (f"  ({said})" if said else "", "dim"))
    for setting in change.settings:
        yield from _setting(setting)
    for folded in fold_repeats(change.differences):
        yield from _difference(folded.difference)
        if folded.where:
            yield line(8, (folded.where, "dim"))
        if folded.difference.origin:
            yield line(8, (f"from {folded.difference.origin}", "dim"))
    if change.omitted_differences:
        yield line(4, (f"... and {counted(change.omitted_differences, 'more difference')}", "dim"))
    affected = [_reach(change.affects_pipelines, "pipeline"), _reach(change.affects_triggers, "trigger")]
    if any(affected):
        yield line(4, (f"affects {' and '.join(filter(None, affected))}", "dim"))


def remarks(change: ChangeEntry) -> Iterator[str]:
    if change.summary and change.action == "create":
        yield change.summary
    if change.likely_rename:
        yield f"probably renamed {'to' if change.action == 'delete' else 'from'} {change.likely_rename}"
    if change.generated_from:
        yield f"generated from {change.generated_from}"


def _setting(setting: Setting) -> Iterator[Line]:
    assignment = f"{setting.path} = {_value(setting.value, _VALUE if setting.inherited else _OVERRIDDEN_VALUE)}"
    if not setting.inherited:
        yield from (line(4, assignment), line(8, (f"from {setting.origin}", "dim")))
    # An expression that is worked out at run time says nothing of dev.
    elif not str(setting.value).startswith("@"):
        yield line(4, assignment, ("  (inherited from dev)", "dim"))


def _reach(reach: Reach, noun: str) -> str:
    more = ", ..." if reach.count > 3 else ""
    return f"{counted(reach.count, noun)} ({', '.join(reach.names[:3])}{more})" if reach.count else ""


def _difference(difference: Difference) -> Iterator[Line]:
    sign, most = SIGNS[difference.kind], _OVERRIDDEN_VALUE if difference.origin else _VALUE
    title = signed_line(4, sign, difference.path, (f"  ({difference.remark})" if difference.remark else "", "dim"))
    if difference.summary:
        yield title
    elif difference.lines:
        yield title
        yield from map(_diff_line, difference.lines[:_MOST_LINES])
        if len(difference.lines) > _MOST_LINES:
            yield line(8, (f"... and {len(difference.lines) - _MOST_LINES:,} more lines, in the HTML report", "dim"))
    elif difference.words:
        yield title
        yield _word_line(difference.words)
    elif difference.kind != "changed":
        value = _value(difference.new if difference.kind == "added" else difference.old, most)
        whole = signed_line(4, sign, difference.path, ": ", (value, COLOURS[sign]))
        is_short = len(str(whole)) <= _WIDTH or len(value) < 26
        yield from [whole] if is_short else [title, signed_line(8, sign, (value, COLOURS[sign]))]
    else:
        old, new = _value(difference.old, most), _value(difference.new, most)
        whole = signed_line(4, sign, difference.path, ": ", (old, "red"), " -> ", (new, "green"))
        if not difference.remark and (len(str(whole)) <= _WIDTH or len(old + new) < 26):
            yield whole
        else:
            yield from (title, signed_line(8, "-", (old, "red")), signed_line(8, "+", (new, "green")))


def _value(value: Json, most: int) -> str:
    """Formats a value. An expression or a reference is shown without its JSON wrapper."""
    if isinstance(value, dict) and value.keys() == {"type", "value"} and value["type"] == "Expression":
        return f"expression {brief(value['value'], most)}"
    if isinstance(value, dict) and value.keys() == {"type", "referenceName"}:
        return f"{value['type']} {brief(value['referenceName'], most)}"
    return brief(value, most)


def _word_line(words: list[Piece]) -> Line:
    more = f" ... ({len(words) - _MOST_WORDS:,} more pieces)" if len(words) > _MOST_WORDS else ""
    return signed_line(8, "~", *map(_diff_word, words[:_MOST_WORDS]), (more, "dim"))


def _diff_line(piece: DiffLine) -> Line:
    if piece.words:
        return _word_line(piece.words)
    sign = SIGNS.get(piece.kind, "|")
    most = 140 if piece.kind == "same" else 1000
    text = f"({piece.text})" if piece.kind == "skipped" else cut(piece.text.expandtabs(4), most)
    return signed_line(8, sign, (text, COLOURS.get(sign, "dim")))


def _diff_word(piece: Piece) -> tuple[str, str]:
    """Styles one piece of a word diff. It gets brackets as well as colour, for logs."""
    forms = {"removed": ("[-{}-]", "red"), "added": ("{{+{}+}}", "green"), "skipped": ("{}", "dim")}
    form, style = forms.get(piece.kind, ("{}", ""))
    return form.format(cut(piece.text, 1000)), style


class Folded(NamedTuple):
    difference: Difference
    items: Sequence[str] = ()
    """What the * in its path stands for; empty if it stands alone."""

    @property
    def where(self) -> str:
        return f"{len(self.items)} times, in {', '.join(self.items)}" if self.items else ""


def fold_repeats(differences: Sequence[Difference]) -> list[Folded]:
    """Folds an edit that is repeated in several activities or items into one entry, at its first position."""
    alike: dict[Hashable, list[tuple[int, str]]] = {}
    paths = {}
    for position, difference in enumerate(differences):
        paths[position], item = _with_wildcard(difference.path)
        edit = (paths[position], repr(difference.model_dump(exclude={"path"}))) if item else position
        alike.setdefault(edit, []).append((position, item))
    folded = {}
    for members in alike.values():
        if len(members) < _FEWEST:
            folded.update({position: Folded(differences[position]) for position, _ in members})
        else:
            first = members[0][0]
            shared = differences[first].model_copy(update={"path": paths[first]})
            folded[first] = Folded(shared, [item for _, item in members])
    return [folded[position] for position in sorted(folded)]


def _with_wildcard(path: str) -> tuple[str, str]:
    """Puts * for a path's innermost activity or list item. Returns the path and that item's name, if any."""
    try:
        steps = parse_path(path)
    except ValueError:
        return path, ""
    items = [at for at, step in enumerate(steps) if not isinstance(step, str)]
    activities = [at for at in items if is_activity(steps[: at + 1])]
    at = (activities or items or [len(steps) - 1])[-1]
    if at == len(steps) - 1:
        return path, ""
    # An activity's name is unique in its pipeline, so its containers need no mention.
    holder, step = ("activities",) if activities else steps[:at], steps[at]
    return format_path((*holder, Named("*"), *steps[at + 1 :])), step.name if isinstance(step, Named) else f"[{step}]"
