"""The one sentence: which variant leads, or how many more users it will take."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from offbeat.experiments.definition import Experiment
from offbeat.experiments.inference import (
    ALPHA,
    FEWEST_USERS,
    Interval,
    Sample,
    is_lopsided,
    lift_interval,
    users_needed,
)

PHRASES = {
    "lists": "lists per user",
    "clicks": "clicks per user",
    "targets": "recommended targets per user",
    "all_targets": "targets per user",
}


class Verdict(NamedTuple):
    sentence: str
    leader: str | None = None
    more_users: int | None = None
    lopsided: bool = False


def judge(experiment: Experiment, samples: Sequence[Sample]) -> Verdict:
    """`samples` has the deciding metric of each variant."""
    verdict = _judge(experiment, samples)
    if experiment.simulated:
        return verdict._replace(sentence=f"Simulated visitors: {verdict.sentence}")
    return verdict


def figure(mean: float | None) -> str:
    if mean is None:
        return "–"
    return f"{mean:,.0f}" if mean >= 99.95 or not mean else f"{mean:#.3g}"


def signed(share: float) -> str:
    return f"{share:+.{0 if abs(share) >= 0.1 else 1}%}".replace("-", "−")


def span(interval: Interval) -> str:
    """An interval of a lift, in words."""
    if interval.low is None or interval == (-1, None):
        return "too early to say"
    if interval.high is None:
        return f"at least {signed(interval.low)}"
    return f"{signed(interval.low)} to {signed(interval.high)}"


def _judge(experiment: Experiment, samples: Sequence[Sample]) -> Verdict:
    (control, *others), phrase = experiment.variants, PHRASES[experiment.metric]
    shares = [variant.share for variant in experiment.variants.values()]
    if not (users := sum(sample.users for sample in samples)):
        return Verdict("No user has been given a list yet.")
    if not others:
        counted = f"{users:,} user{'s' * (users != 1)}"
        measured = f"{figure(samples[0].mean)} {phrase} over {counted}"
        return Verdict(f"{control} is measured alone, and has {measured}.")
    if is_lopsided([sample.users for sample in samples], shares):
        return Verdict("No variant can be said to lead, as the split is lopsided.", lopsided=True)

    alpha, of = ALPHA / len(others), dict(zip(experiment.variants, samples, strict=True))
    lifts = {name: lift_interval(of[control], of[name], alpha) for name in others}
    if ahead := [name for name in others if (lifts[name].low or 0) > 0]:
        best = max(ahead, key=lambda name: of[name].mean)
        text = f"{best} leads, with {_gain(of[best], of[control], alpha, phrase, control)}"
        if len(ahead) > 1:  # They are not tested against each other.
            text = f"{_names(ahead)} beat {control}; so far {text}"
        return Verdict(f"{text}.", best)
    behind = [name for name in others if (lifts[name].high or 0) < 0]
    if behind == others:
        second = max(others, key=lambda name: of[name].mean)
        gain = _gain(of[control], of[second], alpha, phrase, second)
        return Verdict(f"{control} leads, with {gain}.", control)

    trailing = f", though {control} beats {_names(behind)}" if behind else ""
    goal = f"a lift of {100 * experiment.lift:g}% in {phrase}"
    if (needed := users_needed(samples, shares, experiment.lift, alpha)) is None:
        return Verdict("No variant leads yet, and it is too early to say how many users it takes.")
    if needed <= users and min(sample.users for sample in samples) >= FEWEST_USERS:
        return Verdict(
            f"No variant leads{trailing}, and there are enough users that {goal} would most likely "
            "have shown.",
            more_users=0,
        )
    more = _rounded_up(max(needed - users, FEWEST_USERS))
    text = f"No variant leads yet{trailing}: it will take about {more:,} more users to find {goal}."
    return Verdict(text, more_users=more)


def _gain(first: Sample, second: Sample, alpha: float, phrase: str, name: str) -> str:
    if not second.total:
        return f"{figure(first.mean)} {phrase} where {name} has none"
    amount = signed(first.mean / second.mean - 1).removeprefix("+")
    return f"{amount} more {phrase} than {name} ({span(lift_interval(second, first, alpha))})"


def _names(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _rounded_up(number: int) -> int:
    """To two digits."""
    unit = 10 ** max(len(str(number)) - 2, 0)
    return int(math.ceil(number / unit) * unit)
