"""Each GPU's rate against the date, and whether it falls steadily."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from statistics import median

from .cards import Card
from .findings import Finding
from .rates import Rate, is_same_test
from .words import count_of, date_of, math_note, name_of_gpu, speed_of

DAY = 86400
MIN_DAYS, MAX_POINTS = 7, 32  # of one fit
MIN_FALL = 0.03
# In standard errors. They are high because a large machine makes thousands of fits every night.
MIN_KENDALL_Z, MIN_SLOPE_Z = 3, 5

Point = tuple[float, float]  # days since 1970, and GFLOP/s


@dataclass
class Series:
    """One card in one test."""

    card: Card
    rates: list[Rate]  # the oldest first

    def __post_init__(self) -> None:
        days = defaultdict(list)
        for rate in self.rates:
            days[rate.run.start // DAY].append(rate)
        # One point a day: a day's runs share its weather, and are not independent evidence.
        self.points: list[Point] = [
            (median(r.run.start for r in rates) / DAY, median(r.gflops for r in rates))
            for rates in days.values()
        ]

    @property
    def test(self) -> str:
        return self.rates[-1].size + math_note(self.rates[-1].math)


def series_of(card: Card) -> list[Series]:
    """The longest first."""
    groups: list[list[Rate]] = []
    for reading in reversed(card.readings):
        for rate in reading.rates:
            if rate.scope == "gpu" and rate.run.start > 0:
                alike = (g for g in groups if is_same_test(g[0], rate))
                if group := next(alike, None):
                    group.append(rate)
                else:
                    groups.append([rate])
    series = [Series(card, group[::-1]) for group in groups]
    return sorted(series, key=lambda s: (len(s.points), s.rates[-1].preference), reverse=True)


def noise_of(points: list[Point]) -> float:
    """The standard deviation, as a share of the rate. It is taken from the changes from one day to
    the next, so that neither a trend nor one bad night adds to it."""
    changes = [math.log(b[1] / a[1]) for a, b in zip(points, points[1:])]
    usual = median(changes)
    return 1.4826 * median(abs(change - usual) for change in changes) / math.sqrt(2)


@dataclass
class Fall:
    since: float
    days: float
    before: float  # GFLOP/s: the medians of the first three days, and of the last
    after: float

    @property
    def share(self) -> float:
        return 1 - self.after / self.before


def fall_in(points: list[Point], noise: float) -> Fall | None:
    """The Mann-Kendall test says that it is steady, and the Theil-Sen line how large it is."""
    first, last = (median(rate for _, rate in part) for part in (points[:3], points[-3:]))
    if last > (1 - MIN_FALL / 2) * first:  # also where it has recovered
        return None
    points = points[:: -math.ceil(len(points) / MAX_POINTS)][::-1]
    count, start, days = len(points), points[0][0], points[-1][0] - points[0][0]
    slopes = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in combinations(points, 2)]
    kendall = sum((slope < 0) - (slope > 0) for slope in slopes)
    if kendall < MIN_KENDALL_Z * math.sqrt(count * (count - 1) * (2 * count + 5) / 18):
        return None
    slope = median(slopes)
    before = median(rate - slope * (day - start) for day, rate in points)
    least = max(MIN_FALL, MIN_SLOPE_Z * noise * math.sqrt(12 / count))
    return Fall(start * DAY, days, first, last) if -slope * days > least * before else None


def windows(points: list[Point]) -> Iterator[list[Point]]:
    """The last week, the last two and so on, since a fall may follow many steady months."""
    length = MIN_DAYS
    while length < 2 * len(points):
        yield points[-length:]
        length *= 2


def finding_of(series: Series, fall: Fall) -> Finding:
    gpu, run = series.card.gpu, series.rates[-1].run
    what = (
        f"its rate at {series.test} has fallen by {fall.share:.1%} in {count_of(fall.days, 'day')} "
        f"since {date_of(fall.since, '%Y-%m-%d')}, from {speed_of(fall.before)} to "
        f"{speed_of(fall.after)} (medians of three days)"
    )
    return Finding(
        "warn", "decline", name_of_gpu(gpu), what, (gpu.host,), gpus=(gpu,), run=run.name
    )


def declines(cards: list[Card]) -> Iterator[Finding]:
    """A few days may be smooth by chance, so no card is taken to be quieter than the median one."""
    long = [[s for s in series_of(card) if len(s.points) >= MIN_DAYS] for card in cards]
    usual_noise = median([noise_of(series[0].points) for series in long if series] or [0])
    for of_card in long:
        for series in of_card:
            noise = max(usual_noise, noise_of(series.points))
            if falls := list(filter(None, (fall_in(w, noise) for w in windows(series.points)))):
                yield finding_of(series, max(falls, key=lambda fall: fall.share))
                break
