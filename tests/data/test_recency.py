import numpy as np
import pytest

from offbeat.data.interactions import DAY
from offbeat.data.recency import log_period


@pytest.mark.parametrize(
    ("early", "day", "start"),
    [(5, -40, 0), (300, -15_000, 0), (300, -40, -40), (300, -600, -600), (2000, -15_000, -15_000)],
)
def test_misdated_events_do_not_start_the_log(early, day, start):
    time = DAY * (20_000 + np.append(np.arange(1000) % 100, np.full(early, day)))
    period = log_period(lambda measure, add: add(measure(time[::2]), measure(time[1::2])))
    assert period == (DAY * (20_000 + start), DAY * 20_099)
