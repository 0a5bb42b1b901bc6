"""When something happens, in words: "weekdays, 07:00–09:00 UTC, Mar–Nov 2025".

Days and hours are named only where chance would hardly crowd the occasions into them.
"""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from offbeat.data.interactions import DAY, NO_TIME
from offbeat.errors import SettingsError
from offbeat.kernels.types import Longs

# `calendar`'s names follow the locale.
_DAYS = ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_PARTS_OF_A_WEEK = {f"{name}days": [day] for day, name in enumerate(_DAYS)}
_PARTS_OF_A_WEEK |= {"weekends": [5, 6], "weekdays": [0, 1, 2, 3, 4]}
#: What is named must hold this share of the occasions.
_MOST = 0.75
_MOST_HOURS, _MOST_MONTHS = 9, 3
#: Minus the log of a bound on the chance of so many occasions in one given stretch.
_EVIDENCE = 7.0
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
#: A datetime holds the years 1 to 9999.
_EARLIEST, _LATEST = -719_000 * DAY, 2_932_000 * DAY


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, OSError, TypeError, ValueError:
        raise SettingsError(
            f"there is no time zone {name!r}; give a name such as Europe/Paris"
        ) from None


def when(times: Longs, zone: ZoneInfo) -> str | None:
    """For the starts of some contexts; None if none has a time."""
    times = np.sort(times[(times != NO_TIME) & (times > _EARLIEST) & (times < _LATEST)])
    if not len(times):
        return None
    clocked = (times % DAY).any()  # else the log has dates alone, which no zone should shift
    moments = [
        (_EPOCH + timedelta(microseconds=time)).astimezone(zone if clocked else UTC)
        for time in times.tolist()
    ]
    days = sorted({moment.date() for moment in moments})
    hours = _hours(moments, len(days)) if clocked else None
    parts = _weekdays(days), hours and f"{hours} {zone}", _season(days) or _period(days)
    return ", ".join(filter(None, parts))


def _stands_out(share: float, chance: float, occasions: int, choices: int = 1) -> bool:
    """By Chernoff's bound, for a stretch that was free in so many `choices`."""
    if share < _MOST or share <= chance:
        return False
    rest = (1 - share) * math.log((1 - share) / (1 - chance)) if share < 1 else 0
    return occasions * (share * math.log(share / chance) + rest) >= _EVIDENCE * choices


def _weekdays(days: Sequence[date]) -> str | None:
    counts = Counter(day.weekday() for day in days)
    for name, part in _PARTS_OF_A_WEEK.items():
        share, chance = sum(counts[day] for day in part) / len(days), len(part) / 7
        # Weekdays are most days anyhow, so the others must be rare.
        if 1 - share <= (1 - chance) / 3 and _stands_out(share, chance, len(days)):
            return name
    return None


def _hours(moments: Sequence[datetime], days: int) -> str | None:
    """The shortest stretch of the day that holds most occasions, or the two, as for a commute."""
    hours = [hour for _, hour in {(moment.date(), moment.hour) for moment in moments}]
    counts = np.bincount(hours, minlength=24)
    if not _stands_out(1, 1 / 24, days):
        return None
    first = _shortest(counts, _MOST, _MOST_HOURS)
    choices = [[first]] if first else []
    for length in range(1, _MOST_HOURS // 2 + 1):
        peak, rest = _fullest(counts, length), counts.copy()
        rest[peak] = 0
        wanted = (_MOST * len(hours) - counts[peak].sum()) / max(int(rest.sum()), 1)
        second = _shortest(rest, wanted, _MOST_HOURS // 2) if wanted > 0 else []
        if second and not {(hour + step) % 24 for hour in peak for step in (-1, 1)} & {*second}:
            choices.append(sorted([peak, second]))
    for stretches in sorted(choices, key=lambda each: sum(map(len, each)) + len(each)):
        inside = [hour for stretch in stretches for hour in stretch]
        if _stands_out(counts[inside].sum() / len(hours), len(inside) / 24, days, len(stretches)):
            return " and ".join(f"{each[0]:02}:00–{each[-1] + 1:02}:00" for each in stretches)
    return None


def _season(days: Sequence[date]) -> str | None:
    """The months, if the same few come back in different years."""
    if (days[-1] - days[0]).days < 270:
        return None
    counts = np.bincount([day.month - 1 for day in days], minlength=12)
    months = _shortest(counts, _MOST, _MOST_MONTHS)
    inside = [day for day in days if day.month - 1 in months]
    if not inside or (inside[-1] - inside[0]).days < 270:
        return None
    # One year's occasions are no proof of the next's, so the commonest year's do not count.
    years = Counter((day.year * 12 + day.month - 1 - months[0]) // 12 for day in inside)
    again = len(inside) - max(years.values())
    if again < (1 - _MOST) * len(inside) or not _stands_out(
        len(inside) / len(days), len(months) / 12, len(days)
    ):
        return None
    return "every " + "–".join(dict.fromkeys(_MONTHS[months[end]] for end in (0, -1)))


def _period(days: Sequence[date]) -> str:
    """From the first to the last, without the odd tenth at each end."""
    first, last = days[len(days) // 10], days[-1 - len(days) // 10]
    start, end = (f"{_MONTHS[day.month - 1]} {day.year}" for day in (first, last))
    if start == end:
        return f"{first.day} {end}" if first == last else end
    return f"{start[:3]}–{end}" if first.year == last.year else f"{start} to {end}"


def _fullest(counts: Longs, length: int) -> list[int]:
    """The stretch of so many places on a circle that holds the most."""
    running = np.cumsum(np.concatenate([[0], counts, counts]))
    start = int((running[length:][: len(counts)] - running[: len(counts)]).argmax())
    return [place % len(counts) for place in range(start, start + length)]


def _shortest(counts: Longs, share: float, longest: int) -> list[int]:
    """The shortest stretch on a circle that holds this share; empty if it is too long."""
    stretches = (_fullest(counts, length) for length in range(1, longest + 1))
    return next((each for each in stretches if counts[each].sum() >= share * counts.sum() > 0), [])
