"""Which of a shop's items are postage or fees.

The whole name must say so. One word does not: there are baby carriages and service manuals.
"""

import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.data.ids import Ids
from offbeat.kernels.types import Flags

_SHIPPING = (
    "shipping|delivery|postage|carriage|freight|p p|"
    "versand|versandkosten|porto|frais de (port|livraison)"
)
_SERVICE = (
    "standard|express|expedited|priority|economy|tracked|recorded|overnight|ground|free|"
    "(next|same) day|saturday|flat( rate)?|local|domestic|international|overseas|worldwide|"
    r"uk|eu|us|dotcom|order|\d+( (to )?\d+)? ?((working|business) )?(days?|hours?|h)|"
    "royal mail|parcelforce|ups|usps|fedex|dhl|dpd|gls|evri|hermes"
)
#: "First class" may also name a product, so it counts only after a carrier's name.
_MAIL = "(royal mail|usps)( (tracked|signed for|(1st|2nd|first|second) class|mail|24|48))+"
_CHARGE = "fees?|charges?|surcharges?|costs?"
_PURPOSE = (
    f"{_SHIPPING}|{_SERVICE}|handling|packing|packaging|bank|service|(credit |debit )?card|payment|"
    "transaction|processing|admin|administration|booking|restocking|cancellation|returns?|late|"
    "small|minimum|rush|set ?up|fuel|customs|import|convenience|environmental|recycling|platform|"
    "marketplace|listing|cod|cash on|gift wrap(ping)?|amazon|ebay|etsy|paypal|stripe|klarna|and"
)
_FEE = "|".join(
    (
        f"(({_MAIL}|{_SERVICE}) )*({_SHIPPING})"
        f"( (and )?({_SHIPPING}|handling|packing|packaging|{_CHARGE}|{_MAIL}|{_SERVICE}))*",
        f"(({_PURPOSE}) )*({_CHARGE})",
        "((sales|amazon|ebay|etsy|paypal) )?(commission|tax|vat)( adjustment)?",
        "(order |manual )?(discount|adjustment|rounding)|adjust|(adjust )?bad debt|handling|tip",
        "post (and )?(packing|packaging)",
    )
)
#: These may be all of a product's name. Under an id that is no product code, they are bookkeeping.
_DOUBTFUL = ["manual", "samples", "post"]


def find_fees(items: Ids, catalog: Catalog | None) -> Flags:
    """Which items are evidently postage or fees: by name, or by id if they have no name."""
    names = ids = items.labels.cast(pl.String)
    if catalog is not None and catalog.titles is not None:
        names = catalog.titles.fill_null(ids)
    words = names.str.to_lowercase().str.replace_all(r"[\W_]+", " ").str.strip_chars()
    bookkeeping = words.is_in(_DOUBTFUL) & ~ids.str.contains(r"\d")
    return (words.str.contains(f"^({_FEE})$") | bookkeeping).to_numpy()
