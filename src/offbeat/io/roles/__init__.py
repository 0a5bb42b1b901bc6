"""Which column of a log plays which role, judged by its name and by its values."""

from offbeat.io.formats.exporters import Exporter
from offbeat.io.options import Options
from offbeat.io.roles import events, identities, ratings, reversals, times
from offbeat.io.roles.choices import Choices
from offbeat.io.tables.sample import Sample


def choose_columns(sample: Sample, exporter: Exporter, options: Options) -> Choices:
    """The column for each role that the log has. A later step may rest on an earlier one."""
    choices = Choices(sample, exporter, options.given)
    for role in "time", "rating", "session", "event":  # Even by an option, a blank has no role.
        if (name := choices.get(role)) and not len(sample.values(name)):
            del choices.chosen[role]
    identities.choose_owner_and_item(choices)
    for role in "quantity", "played", "skipped":
        choices.take_usual(role)
    reversals.choose_signed_quantity(choices)
    times.choose_time(choices)
    events.choose_event(choices, options.meanings or {})
    ratings.choose_rating(choices)
    identities.complete(choices)
    ratings.choose_signs(choices)
    return choices
