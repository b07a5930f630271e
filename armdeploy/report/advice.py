"""Groups advice by rule, so that one habit in a hundred resources makes one entry."""

from collections.abc import Iterable
from typing import NamedTuple

from armdeploy.report.document import Finding


class AdviceGroup(NamedTuple):
    code: str
    reasons: list[str]
    """The lines that the hints of all its findings share."""
    findings: list[Finding]
    """Each with only the rest of its hint."""


def advice_groups(advice: Iterable[Finding]) -> list[AdviceGroup]:
    by_code: dict[str, list[Finding]] = {}
    for finding in advice:
        by_code.setdefault(finding.code, []).append(finding)
    return [_group(code, findings) for code, findings in by_code.items()]


def _group(code: str, findings: list[Finding]) -> AdviceGroup:
    hints = [each.hint.split("\n") for each in findings]
    shared = [row for row in hints[0] if row and all(row in hint for hint in hints)]
    own = ("\n".join(row for row in hint if row not in shared) for hint in hints)
    return AdviceGroup(code, shared, [each.model_copy(update={"hint": next(own)}) for each in findings])
