"""Colours, signs and short phrases. Each colour comes with a sign or a word, and users' text is never markup."""

import os
from collections.abc import Iterable

from textual.content import Content
from textual.style import Style
from textual.theme import Theme

from collectors.model.times import DAY, to_datetime
from monitor.model.text import escape_controls
from monitor.queries.alerts import Incident
from monitor.reconcile.results import Assessment, Verdict

BAD = "$text-error"
WARN = "$text-warning"
GOOD = "$text-success"
ACCENT = "$text-primary"
MUTED = "$text-muted"


def _theme(name: str, *, dark: bool, muted: str, rule: str, cursor: str, **colours: str) -> Theme:
    variables = {f"text-{role}": colours[role] for role in ("primary", "accent", "success", "warning", "error")}
    variables |= {
        "text-muted": muted,
        "border-blurred": rule,
        "row-cursor": cursor,
        "footer-key-foreground": colours["primary"],
        "scrollbar": rule,
        "scrollbar-background": colours["background"],
    }
    return Theme(name=name, dark=dark, variables=variables, **colours)  # type: ignore[arg-type]


DARK = _theme(
    "linemon-dark",
    dark=True,
    background="#14171c",
    surface="#1c2027",
    panel="#262c36",
    foreground="#d9dee6",
    muted="#8f99a8",
    rule="#3d4552",
    cursor="#28436b",
    primary="#6cb2ff",
    accent="#c9a2ff",
    success="#62cf8b",
    warning="#efb94f",
    error="#ff7f78",
)
LIGHT = _theme(
    "linemon-light",
    dark=False,
    background="#fcfcfd",
    surface="#f1f3f6",
    panel="#e2e6ec",
    foreground="#1e242c",
    muted="#5a6472",
    rule="#b9c1cc",
    cursor="#cde2fc",
    primary="#0a5cc2",
    accent="#7a3fcf",
    success="#17753a",
    warning="#8f5c00",
    error="#c1202c",
)

_VERDICTS = {
    Verdict.UNCOVERED: ("✗", BAD),
    Verdict.PARTIAL: ("▲", WARN),
    Verdict.PENDING: ("◌", ACCENT),
    Verdict.COVERED: ("✓", GOOD),
    Verdict.ROOT: ("◆", MUTED),
    Verdict.UNKNOWN: ("?", MUTED),
    Verdict.DORMANT: ("○", MUTED),
}


def first_theme() -> Theme:
    """LINEMON_THEME, or else the background colour that some terminals put last in COLORFGBG."""
    background = os.environ.get("COLORFGBG", "").rpartition(";")[2]
    wanted = os.environ.get("LINEMON_THEME") or ("light" if background in ("7", "15") else "dark")
    return LIGHT if wanted.lower() == "light" else DARK


def text(value: object, style: str = "") -> Content:
    """Anything as one line of plain text."""
    line = escape_controls(str(value)).replace("\n", "\\n").replace("\t", " ")
    return Content.styled(line, style) if style else Content(line)


def joined(*parts: Content | str, by: str = " · ") -> Content:
    return text(by, MUTED).join(text(part) if isinstance(part, str) else part for part in parts if part)


def title(*parts: Content | str) -> Content:
    """Makes the title for the rule above a pane."""
    return joined(*parts).pad(1, 1)


def lines(parts: Iterable[Content]) -> Content:
    return Content("\n").join(parts)


def clickable(label: Content, **meta: object) -> Content:
    """A click on it finds `meta` in its event's style."""
    return label.stylize(Style.from_meta(meta))


NOTHING = text("-", MUTED)


def verdict(report: Assessment) -> Content:
    if report.verdict is None:
        return text(f"· {report.absence or 'not judged'}", MUTED)
    sign, style = _VERDICTS[report.verdict]
    return text(f"{sign} {report.verdict}", style)


def verdict_sign(verdict: Verdict) -> str:
    return _VERDICTS[verdict][0]


def by_severity(incident: Incident, words: str) -> Content:
    if incident.resolved_at is not None:
        return text(f"✓ {words}", MUTED)
    return text(f"✗ {words}", BAD) if incident.severity == "critical" else text(f"▲ {words}", WARN)


def clock(at: int, now: int) -> str:
    """Shows a time in UTC, with the date unless it is today's."""
    return f"{to_datetime(at):%H:%M}" if at // DAY == now // DAY else f"{to_datetime(at):%b %d %H:%M}"


def stamp(at: int) -> str:
    return f"{to_datetime(at):%Y-%m-%d %H:%M:%S}"


def percent(share: float | None) -> str:
    """Never rounds a shortfall up to 100%, nor a few down to 0%."""
    if share is None:
        return "-"
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else f"{min(share, 0.999):.1%}"
