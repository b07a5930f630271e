"""Changes as lines of text: what differs and what that affects, a pipeline's flow, and a whole body."""

from collections.abc import Iterator, Sequence

from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import counted, some_of
from armdeploy.report.answers import ValueGroup
from armdeploy.report.document import ActivityEntry, ChangeEntry, Difference, DiffLine, Piece, Reach, Setting
from armdeploy.report.lines import COLOURS, SIGNS, Line, brief, cut, line, signed_line
from armdeploy.report.outline import Outline
from armdeploy.report.repeats import ListedChange, RepeatedEdit, arranged
from armdeploy.report.values import is_harmless

_MOST_LINES = 60
_MOST_WORDS = 100
_VALUE = 300
_OVERRIDDEN_VALUE = 4000
_WIDTH = 80
_MOST_PLACES = 5
_TOP_VALUE = 200


def changes_lines(changes: Sequence[ChangeEntry], *, with_outcomes: bool = False) -> list[list[Line]]:
    """Returns the lines of each change, and of each edit that several of them share."""
    return [
        list(_repeated_edit(each) if isinstance(each, RepeatedEdit) else _change(each, with_outcomes))
        for each in arranged(changes)
    ]


def outcome_mark(outcome: str | None) -> tuple[str, str]:
    return f"  [{outcome.replace('-', ' ')}]" if outcome else "", "bold"


def _repeated_edit(edit: RepeatedEdit) -> Iterator[Line]:
    yield signed_line(2, "~", (f"Edit {edit.number}, in {len(edit.places):,} resources", "bold yellow"))
    yield from _with_source(edit.difference, f"in {some_of((each.in_words for each in edit.places), _MOST_PLACES)}")


def _with_source(difference: Difference, where: str) -> Iterator[Line]:
    yield from _difference(difference)
    if where:
        yield line(8, (where, "dim"))
    if difference.origin:
        yield line(8, (f"from {difference.origin}", "dim"))


def _change(listed: ListedChange, with_outcome: bool) -> Iterator[Line]:
    change, numbers = listed.change, sorted(edit.number for edit, _ in listed.repeated)
    shared = [f"{'also ' if listed.own else ''}edit {', '.join(map(str, numbers))}"] if numbers else []
    sign, said = SIGNS[change.action], "; ".join([*shared, *remarks(change)])
    is_marked = with_outcome or change.outcome != "done"
    label, outcome = (change.label, f"bold {COLOURS[sign]}"), outcome_mark(change.outcome if is_marked else None)
    yield signed_line(2, sign, label, outcome, (f"  ({said})" if said else "", "dim"))
    if numbers and not (listed.own or change.omitted_differences):
        return
    for setting in change.settings:
        yield from _setting(setting)
    for folded in listed.own:
        yield from _with_source(folded.difference, folded.where)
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
    elif not is_harmless(setting.value):
        yield line(4, assignment, ("  (inherited from dev)", "dim"))


def value_lines(group: ValueGroup) -> Iterator[Line]:
    value = group.value
    yield line(2, (value.resource, "bold"), f" {value.path}")
    new = _value(value.new, _TOP_VALUE)
    if value.is_new:
        yield signed_line(4, "+", (new, "green"))
    elif value.is_removed:
        yield signed_line(4, "-", (_value(value.old, _TOP_VALUE), "red"), ("  (removed)", "dim"))
    elif value.old == value.new and value.secret_changes:
        yield signed_line(4, "~", new, ("  (the secret changes)", "dim"))
    else:
        yield from (signed_line(4, "-", (_value(value.old, _TOP_VALUE), "red")), signed_line(4, "+", (new, "green")))
    if cut_off := [each for each in value.addresses if each not in new]:
        yield line(6, f"with {some_of(cut_off)}")
    yield line(6, (f"from {value.origin}", "bold yellow" if group.is_from_dev else "dim"))
    if others := group.others(3):
        yield line(6, (others, "dim"))


def flow_lines(activities: Sequence[ActivityEntry], indent: int = 4) -> Iterator[Line]:
    """Lists a pipeline's activities with what each waits for. Those in a container are indented."""
    for each in activities:
        waits = [one.in_words for one in each.after if one.change != "removed" or each.change == "removed"]
        lost = [one.in_words for one in each.after if one.change == "removed" != each.change]
        after = [
            f"{words} {', '.join(names)}" for words, names in (("after", waits), ("no longer after", lost)) if names
        ]
        sign, said = SIGNS.get(each.change, "|"), "; ".join([each.kind, *each.remarks, *after])
        yield signed_line(indent, sign, (each.name, COLOURS.get(sign, "")), (f"  ({said})", "dim"))
        for branch in each.branches:
            if branch.title:
                yield line(indent + 4, (f"{branch.title}:", "dim"))
            yield from flow_lines(branch.activities, indent + (6 if branch.title else 4))


def body_lines(change: ChangeEntry) -> Iterator[Line]:
    return (line(4 + indent, text) for indent, text in Outline(change.body).rows)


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
