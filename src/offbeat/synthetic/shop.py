"""A generated gift shop's order export and clickstream, as untidy as real ones."""

from datetime import datetime

import numpy as np
import polars as pl

from offbeat.synthetic.names import product_names

_OPENING = datetime(2025, 1, 6, 9)


def generate_orders(customers: int = 600, orders: int = 4_000, seed: int = 0) -> pl.DataFrame:
    """One row for each line of an invoice, oldest first.

    Guests have no customer, returns are invoices `C…` with negative quantities, postage is the
    product `POST`, and regular customers buy the same things again.
    """
    rng = np.random.default_rng(seed)
    products = product_names()
    department, pattern = (products[name].rank("dense").to_numpy() for name in products.columns[:2])
    codes = pl.Series(20_000 + rng.permutation(len(products))).cast(pl.String)
    prices = pl.Series(np.ceil(rng.lognormal(1.3, 0.7, len(products)) * 2) / 2 - 0.05).round(2)

    favourite = rng.integers(len(products), size=(customers, 1))
    taste = rng.normal(0, 1, len(products)) + rng.normal(0, 1, (customers, len(products)))
    taste += 2.2 * (department == department[favourite]) + 2.2 * (pattern == pattern[favourite])
    loyalty = rng.lognormal(0, 1, customers)
    buyer = rng.choice(customers, orders, p=loyalty / loyalty.sum())
    wishes = np.argsort(-taste[buyer] - rng.gumbel(size=(orders, len(products))))
    order, place = np.nonzero(np.arange(len(products)) < rng.geometric(0.18, (orders, 1)))
    product = wishes[order, place]
    minute = np.sort(rng.integers(350, size=orders) * 1440 + rng.integers(540, size=orders))
    customer = pl.Series(12_000 + buyer).set(pl.Series(rng.random(orders) < 0.2), None)

    lines = pl.DataFrame(
        {
            "invoice": pl.Series(500_000 + order).cast(pl.String),
            "product_code": codes.gather(product),
            "description": products["description"].gather(product),
            "quantity": rng.choice([1, 1, 1, 1, 2, 2, 3, 4, 6, 12], len(order)),
            "date": _OPENING + pl.Series(minute[order] * 60_000_000).cast(pl.Duration("us")),
            "price": prices.gather(product),
            "customer": customer.gather(order),
        }
    )
    postage = lines.filter((place == 0) & (rng.random(len(lines)) < 0.3)).with_columns(
        product_code=pl.lit("POST"), description=pl.lit("POSTAGE"), quantity=1, price=4.5
    )
    returns = lines.filter(rng.random(len(lines)) < 0.02).with_columns(
        invoice="C" + pl.col("invoice"),
        quantity=-pl.col("quantity"),
        date=pl.col("date") + pl.duration(days=7),
    )
    export = pl.concat([lines, postage, returns], how="vertical_relaxed")
    return export.sort("date", "invoice", maintain_order=True)


def generate_products(orders: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """The product table behind `generate_orders`, with today's margins and stock."""
    rng = np.random.default_rng(seed)
    sold = orders.select("product_code", "description", "price").unique("product_code")
    products = sold.join(product_names(), "description").sort("product_code")
    return products.with_columns(
        margin=(pl.col("price") * rng.uniform(0.2, 0.6, len(products))).round(2),
        stock=rng.integers(-5, 40, len(products)).clip(0),
    )


def generate_clicks(orders: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """The visits that led to `generate_orders`, a row for each action, oldest first.

    Besides what they buy, visitors look at things that they buy another day, and at anything at
    all. Some of those go into the cart, and some of these come out again.
    """
    rng = np.random.default_rng(seed)
    lines = orders.filter(pl.col("product_code") != "POST").select(
        "date", "customer", pl.col("invoice").alias("session"), "product_code", "quantity"
    )
    bought = lines.filter(pl.col("quantity") > 0)

    def some(rows: pl.DataFrame, share: float) -> pl.DataFrame:
        return rows.filter(rng.random(len(rows)) < share)

    def did(action: str, rows: pl.DataFrame, latest: int) -> pl.DataFrame:
        """Within five minutes, up to `latest` minutes before the order."""
        early = pl.Series(rng.integers(latest * 60, latest * 60 + 300, len(rows)))
        return rows.drop("quantity").with_columns(
            pl.col("date") - pl.duration(seconds=pl.lit(early)), action=pl.lit(action)
        )

    product = pl.col("product_code")
    tempting = bought.with_columns(product.shuffle(seed).over("customer"))
    passing = pl.concat([bought.with_columns(product.shuffle(seed + at)) for at in range(2)])
    carted = pl.concat([some(tempting, 0.3), some(passing, 0.02)])
    refunds = lines.filter(pl.col("quantity") < 0).with_columns(pl.col("quantity").abs())
    actions = [
        did("page_view", bought.unique("session", maintain_order=True), 25).drop("product_code"),
        did("view", pl.concat([bought, tempting, passing]), 15),
        did("add_to_cart", pl.concat([bought, carted]), 10),
        did("remove_from_cart", some(carted, 0.3), 5),
        bought.with_columns(action=pl.lit("purchase")),
        refunds.with_columns(action=pl.lit("refund")),
    ]
    clicks = pl.concat(actions, how="diagonal").sort("date", maintain_order=True)
    names = orders.select("product_code", "description").unique("product_code")
    return clicks.join(names, "product_code", "left", maintain_order="left").select(
        "date", "customer", "session", "action", "product_code", "description", "quantity"
    )
