"""Numbers, times and changes as a reader would say them."""

from datetime import datetime, timedelta, tzinfo

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
_LANGUAGES = {
    "ar": "Arabic", "bn": "Bengali", "de": "German", "en": "English", "es": "Spanish",
    "fa": "Persian", "fr": "French", "hi": "Hindi", "id": "Indonesian", "it": "Italian",
    "ja": "Japanese", "ko": "Korean", "nl": "Dutch", "pl": "Polish", "pt": "Portuguese",
    "ru": "Russian", "sw": "Swahili", "th": "Thai", "tr": "Turkish", "uk": "Ukrainian",
    "ur": "Urdu", "vi": "Vietnamese", "zh": "Chinese", "und": "Unknown language",
}  # fmt: skip
NOTHING = "–"
UNREAD = "None of these posts was analysed"


def counted(number: float, noun: str) -> str:
    """Return `1 post` or `1,200 posts`."""
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def number(value: float | None) -> str:
    """Return a count with its thousands marked, and a small fraction to one decimal."""
    if value is None:
        return NOTHING
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.1f}"


def percent(share: float | None) -> str:
    """Return a share, never rounded to nothing when it is something."""
    if share is None:
        return NOTHING
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}".replace("100.0", "100")


def points(change: float | None) -> str:
    """Return a difference between shares, in percentage points."""
    if change is None:
        return NOTHING
    return f"{change * 100:+.1f}".replace("-", "−") + " pts" if abs(change) >= 0.0005 else "0.0 pts"


def length(period: timedelta) -> str:
    """Return a duration in the largest unit of which it is one exactly, or two or more."""
    seconds = max(period.total_seconds(), 0)
    unit, size = next(
        ((unit, size) for unit, size in _UNITS if seconds == size or seconds >= 2 * size),
        _UNITS[-1],
    )
    return counted(seconds / size, unit)


def step_name(step: timedelta) -> str:
    """Return what follows `per`: `hour`, `15 minutes`."""
    return "week" if step == timedelta(weeks=1) else length(step).removeprefix("1 ")


def clock(time: datetime, zone: tzinfo) -> str:
    """Return a time on a zone's clock."""
    local = time.astimezone(zone)
    return f"{local.day} {local:%b %Y, %H:%M}"


def period(since: datetime, until: datetime, zone: tzinfo) -> str:
    """Return a period on a zone's clock, with the date once if it is all on one day."""
    end = until.astimezone(zone)
    same_day = since.astimezone(zone).date() == end.date()
    return f"{clock(since, zone)} to {f'{end:%H:%M}' if same_day else clock(until, zone)}"


def language(code: str | None) -> str:
    """Return a language's English name, or else its code."""
    return _LANGUAGES.get(code or "und", code or "")
