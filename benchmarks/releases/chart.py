"""The headline figures as an SVG of bars, on a card of its own that follows the reader's light or dark scheme."""

from collections.abc import Sequence
from html import escape
from statistics import median

from benchmarks.releases.contenders import ARMDEPLOY
from benchmarks.releases.standings import Standing
from benchmarks.releases.tables import TITLES, title_of

_WIDTH, _MARGIN, _BARS_AT, _LONGEST_BAR = 780, 20, 264, 440
_ROW, _BAR, _GAP = 20, 13, 16
_TITLE = "Release time in seconds, against a stand-in for Azure"
_STYLE = """\
<style>
svg { font: 13px system-ui, sans-serif; --card: #fff; --ink: #1f2328; --own: #0969da; --rival: #8c959f }
@media (prefers-color-scheme: dark) { svg { --card: #0d1117; --ink: #e6edf3; --own: #4493f8; --rival: #6e7681 } }
text { fill: var(--ink) } .strong { font-weight: 600 }
.card { fill: var(--card) } .own { fill: var(--own) } .rival { fill: var(--rival) }
</style>"""


def chart(standings: Sequence[Standing]) -> str:
    parts = [_text(_MARGIN, 28, _TITLE, "strong"), _text(_MARGIN, 46, "Medians. Each workload has its own scale.")]
    y = 46
    for standing in standings:
        walls = {name: median(result.wall for result in results) for name, results in standing.results.items()}
        y += _GAP + _ROW
        parts.append(_text(_MARGIN, y, title_of(standing.case), "strong"))
        for name, wall in walls.items():
            y += _ROW
            length = max(wall / max(walls.values()) * _LONGEST_BAR, 1)
            kind, weight = ("own", "strong") if name == ARMDEPLOY else ("rival", "")
            parts += [
                _text(_MARGIN + 10, y, TITLES[name], weight),
                f'<rect class="{kind}" x="{_BARS_AT}" y="{y - _BAR + 2}" width="{length:.0f}" height="{_BAR}" rx="2"/>',
                _text(_BARS_AT + round(length) + 6, y, f"{wall:,.1f}", weight),
            ]
    height = y + _MARGIN
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{_WIDTH}" viewBox="0 0 {_WIDTH} {height}">'
    card = f'<rect class="card" width="{_WIDTH}" height="{height}" rx="6"/>'
    return "\n".join([opening, f"<title>{_TITLE}</title>", _STYLE, card, *parts, "</svg>\n"])


def _text(x: int, y: int, text: str, style: str = "") -> str:
    return f'<text class="{style}" x="{x}" y="{y}">{escape(text)}</text>'
