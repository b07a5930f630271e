"""The formats of a report. Each renderer loads when it is needed, since `--help` reads this file."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, TypeAlias

if TYPE_CHECKING:
    from armdeploy.report.document import Report

Format: TypeAlias = Literal["text", "markdown", "html", "json"]
FORMATS: dict[Format, tuple[str, ...]] = {
    "text": ("armdeploy.report.text:render_text", ".txt"),
    "markdown": ("armdeploy.report.markdown:render_markdown", ".md", ".markdown"),
    "html": ("armdeploy.report.html:render_html", ".html", ".htm"),
    "json": ("armdeploy.report.json_output:render_json", ".json"),
}
"""Each format's renderer, then the endings of its files."""
SUFFIXES = {suffix: form for form, (_, *suffixes) in FORMATS.items() for suffix in suffixes}


def render(report: "Report", form: Format) -> str:
    return str(resolve_name(FORMATS[form][0])(report))
