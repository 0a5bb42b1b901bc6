import polars as pl
import pytest

from offbeat.io.columns.attributes import typed_attribute


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("tempo", [120, 128, 90], "number"),
        ("stock", [0, 1, 1], "number"),
        ("mode", [0, 1, 1], "boolean"),
        ("in_stock", ["TRUE", "false", "NA"], "boolean"),
        ("artist", [128099, 5, 77], "category"),
        ("labelId", [4, 4, 9], "category"),
        ("imdbId", [114709, 113497], "text"),
        ("area", ["010", "010", "020"], "category"),
        ("row", list(range(30)), "text"),
        ("styles", ["a|b", "c"], "terms"),
        ("tags", ["['a', 'b']", "[]"], "terms"),
        ("tags", [[1], []], "terms"),
        ("blurb", ["Soft, warm", "Loud, fast"], "text"),
    ],
)
def test_kinds_are_inferred(name, values, kind):
    def as_numbers(text):
        return text.cast(pl.Float64, strict=False)

    assert typed_attribute(pl.Series(name, values), as_numbers)[1] == kind
