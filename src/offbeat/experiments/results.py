"""An experiment's results, from the sums in its impression log."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec
import polars as pl
from msgspec import Struct

from offbeat.experiments.definition import METRICS, Experiment, Metric
from offbeat.experiments.inference import ALPHA, Sample, lift_interval, mean_interval
from offbeat.experiments.log.base import SHOWN, SUMS, TAKEN, ImpressionLog, counter
from offbeat.experiments.verdict import judge

#: The timeline has a point for each hour until it spans so many, and then one for each day.
_MOST_HOURS = 72
#: The share of a period's events on unknown items from which a model is called stale, and the
#: fewest events that this is judged on.
_STALE, _FEWEST_EVENTS = 0.2, 50
#: Each variant's sums, by name.
type _Sums = Mapping[str, Counter[str]]


class Estimate(Struct):
    """A metric of a variant. A bound is null until the data set one."""

    total: int
    per_user: float | None
    low: float | None
    high: float | None
    #: Against the control: 0.1 is a tenth more per user.
    lift: float | None
    lift_low: float | None
    lift_high: float | None


class VariantResults(Struct):
    variant: str
    users: int
    lists: Estimate
    #: Both count for a list.
    clicks: Estimate
    targets: Estimate
    #: Recommended or not.
    all_targets: Estimate
    #: Distinct items in its lists, and among the targets that count for them.
    items_shown: int
    items_taken: int
    #: The long tail's share of the lists' slots, and of those targets.
    long_tail_shown: float | None
    long_tail_taken: float | None
    fallback_share: float | None
    #: Of its users' events, those on an item that the model does not know.
    unknown_item_share: float | None
    #: As planned.
    share: float
    description: str


class Point(Struct):
    """A variant at the end of an hour or a day."""

    #: When that period began.
    time: datetime
    variant: str
    #: Both since the experiment's start. The estimate is of the deciding metric.
    users: int
    estimate: Estimate
    #: Both within the period.
    fallback_share: float | None
    unknown_item_share: float | None


class Results(Struct):
    name: str
    #: Which variant leads, or how many more users it will take.
    summary: str
    leader: str | None
    #: Until a true `lift` would most likely show; null if that cannot be said or is not needed.
    more_users: int | None
    lopsided: bool
    warnings: list[str]
    simulated: bool
    metric: Metric
    lift: float
    window_hours: float
    retention_days: int
    #: The first is the control.
    variants: list[VariantResults]
    period: str
    timeline: list[Point]

    def to_polars(self) -> pl.DataFrame:
        """A row for each variant: the headline figures, and then their intervals."""
        rows = []
        for variant in self.variants:
            row, intervals = {}, {}
            for name, value in msgspec.structs.asdict(variant).items():
                if isinstance(value, Estimate):
                    row[f"{name}_per_user"], intervals[name] = value.per_user, value.total
                    intervals |= {
                        f"{name}_{f}": getattr(value, f) for f in value.__struct_fields__[2:]
                    }
                else:
                    row[name] = value
            rows.append(row | intervals | {"simulated": self.simulated})
        return pl.DataFrame(rows).with_columns(pl.selectors.by_dtype(pl.Null).cast(pl.Float64))


def read_results(log: ImpressionLog, experiment: Experiment) -> Results:
    """Its cost follows the experiment's hours and the catalogue, not the users or their lists."""
    period, periods = _periods(log.counts(experiment.name, SUMS))
    sums: _Sums = defaultdict(Counter)
    timeline = []
    for start, changes in periods:
        for variant, change in changes.items():
            sums[variant].update(change)
        timeline += [
            Point(
                start,
                variant,
                sums[variant]["users"],
                _estimate(experiment, sums, variant, experiment.metric),
                *_staleness(experiment, variant, changes[variant]),
            )
            for variant in experiment.variants
        ]
    variants = [_variant(log, experiment, sums, variant) for variant in experiment.variants]
    verdict = judge(experiment, [_sample(sums[v], experiment.metric) for v in experiment.variants])
    latest = periods[-1][1] if periods else {}
    return Results(
        experiment.name,
        verdict.sentence,
        verdict.leader,
        verdict.more_users,
        verdict.lopsided,
        [*_warnings(experiment, verdict.lopsided, sums, latest)],
        experiment.simulated,
        experiment.metric,
        experiment.lift,
        experiment.window_hours,
        experiment.retention_days,
        variants,
        period,
        timeline,
    )


def _periods(counts: Mapping[str, int]) -> tuple[str, list[tuple[datetime, _Sums]]]:
    """The length of a period, and each one's start and changes."""
    rows = [(key.split(" ", 2), count) for key, count in counts.items()]
    hours = {int(key[0]) for key, _ in rows}
    period, size = ("day", 24) if hours and max(hours) - min(hours) >= _MOST_HOURS else ("hour", 1)
    changes: dict[int, Any] = defaultdict(lambda: defaultdict(Counter))
    for (hour, name, variant), count in rows:
        changes[int(hour) // size * size][variant][name] += count
    return period, [(datetime.fromtimestamp(at * 3600, UTC), changes[at]) for at in sorted(changes)]


def _variant(log: ImpressionLog, experiment: Experiment, sums: _Sums, name: str) -> VariantResults:
    own, variant = sums[name], experiment.variants[name]
    lists, clicks, targets, everything = (_estimate(experiment, sums, name, m) for m in METRICS)
    return VariantResults(
        name,
        own["users"],
        lists,
        clicks,
        targets,
        everything,
        log.size(experiment.name, counter(SHOWN, name)),
        log.size(experiment.name, counter(TAKEN, name)),
        _share(own, "long_tail_shown", "slots"),
        _share(own, "long_tail_taken", "targets"),
        *_staleness(experiment, name, own),
        variant.share,
        variant.describe(),
    )


def _estimate(experiment: Experiment, sums: _Sums, variant: str, metric: Metric) -> Estimate:
    """The deciding metric has `ALPHA` to itself, and the others share as much again."""
    first, *others = experiment.variants
    own, control = _sample(sums[variant], metric), _sample(sums[first], metric)
    alpha = ALPHA if metric == experiment.metric else ALPHA / (len(METRICS) - 1)
    lift, low, high = None, None, None
    if variant != first:
        low, high = lift_interval(control, own, alpha / len(others))
        lift = own.mean / control.mean - 1 if own.users and control.total else None
    mean = own.mean if own.users else None
    return Estimate(int(own.total), mean, *mean_interval(own, alpha), lift, low, high)


def _sample(sums: Counter[str], metric: Metric) -> Sample:
    return Sample(sums["users"], sums[metric], sums[f"{metric}_squared"])


def _staleness(
    experiment: Experiment, variant: str, sums: Counter[str]
) -> tuple[float | None, float | None]:
    external = experiment.variants[variant].external
    fallbacks = None if external else _share(sums, "fallbacks", "slots")
    return fallbacks, _share(sums, "unknown_items", "events")


def _share(sums: Counter[str], part: str, whole: str) -> float | None:
    # A deletion takes from its own period what earlier ones were given.
    return min(max(sums[part] / sums[whole], 0), 1) if sums[whole] > 0 else None


def _warnings(experiment: Experiment, lopsided: bool, sums: _Sums, latest: _Sums) -> Iterator[str]:
    variants = experiment.variants
    users = sum(sums[name]["users"] for name in variants)
    if lopsided:
        parts = (
            f"{name} has {sums[name]['users'] / users:.1%} of the users, not {variant.share:.1%}"
            for name, variant in variants.items()
        )
        yield (
            f"The split is lopsided: {'; '.join(parts)}. Look for a variant whose requests fail, "
            "or are answered from a cache."
        )
    for name, variant in variants.items():
        if variant.external and sums[name]["users"] > 2 * sums[name]["lists"]:
            yield (
                f"Most users of {name} have no reported list, so its clicks and targets are too "
                "low. Send each list to POST /impressions."
            )
    recent = sum(latest.values(), Counter())
    if recent["events"] >= _FEWEST_EVENTS and recent["unknown_items"] >= _STALE * recent["events"]:
        share = _share(recent, "unknown_items", "events")
        yield f"{share:.0%} of the latest events are on items that the model lacks. Fit it again."
    if anonymous := sums[""]["anonymous"]:
        yield f"Lists that are left out, since they named no user and no session: {anonymous:,}."
