"""What order logs add: guests' baskets, returns and cancelled lines."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from offbeat.data.ids import Id, id_text
from offbeat.data.interactions import GUEST, Interactions
from offbeat.data.sessions import owners
from offbeat.kernels.types import Flags, Longs

GUEST_ACCOUNTS = ("0", "-1")
_CANCELLED = r"(?i)^(cancell?ed|refunded|returned|void|voided|failed)$"


def is_cancelled(status: pl.Series) -> pl.Series:
    """Which lines have a status that says the order never stood."""
    return status.cast(pl.String).str.contains(_CANCELLED).fill_null(False)


def with_customers(user: pl.Series, basket: pl.Series) -> pl.Series:
    """Each line's customer, where an export names them on only one line of an order."""
    if not user.null_count():
        return user
    named = pl.col("user").drop_nulls()
    only = pl.when(named.n_unique() == 1).then(named.first()).over("basket")
    filled = pl.coalesce("user", pl.when(pl.col("basket").is_not_null()).then(only))
    return pl.DataFrame({"user": user, "basket": basket}).select(filled).to_series()


def guest_account(events: Interactions) -> int:
    """The code of a customer 0 or -1 who has far more baskets than any other, or else `GUEST`."""
    if (events.users.codes(GUEST_ACCOUNTS) == GUEST).all() or events.session is None:
        return GUEST
    first_lines = np.unique(events.session, return_index=True)[1]
    baskets = np.bincount(events.user[first_lines] + 1, minlength=len(events.users) + 1)[1:]
    most = int(baskets.argmax())
    return most if is_guest_account(events.users.labels[most], baskets) else GUEST


def is_guest_account(busiest: Id, baskets: Longs) -> bool:
    """Whether the customer with the most `baskets` stands for all guests."""
    *rest, most = np.sort(baskets)[-2:]
    return id_text(busiest) in GUEST_ACCOUNTS and bool(most > 3 * max(rest, default=1))


def still_bought(events: Interactions, quantity: NDArray[np.float64]) -> Flags:
    """Which lines are purchases that later returns did not cancel whole.

    A return cancels the buyer's latest earlier purchases of the item. So units form a stack, and a
    purchase stands if the running total never falls back to where it was before.
    """
    bought = quantity > 0
    if not (quantity < 0).any():
        return bought
    owner = owners(events)[0]
    lines = pl.DataFrame({"owner": owner, "item": events.item, "units": quantity})
    lines = lines.with_row_index().with_columns(
        time=0 if events.time is None else pl.Series(events.time),
        session=0 if events.session is None else pl.Series(events.session),
    )
    pair, units = ["owner", "item"], pl.col("units")
    returns = lines.filter(units < 0, pl.col("owner") != GUEST)
    # Only a log without times goes by the order of its rows.
    total, ties = units.cum_sum(), [] if events.time is None else [-units, pl.col("session")]
    cancelled = (
        lines.join(returns, on=pair, how="semi")
        .sort("time", units < 0, *ties, "index")
        .filter((total.cum_min(reverse=True) - (total - units)).over(pair) < 1e-9)
    )
    bought[cancelled["index"].to_numpy()] = False
    return bought
