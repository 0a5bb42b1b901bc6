import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import offbeat
from offbeat.errors import InputError

BASKETS = [
    ["tea", "whole milk", "jam"],
    ["jam"],
    ["whole milk", "tea"],
    ["egg", "jam", "tea", "ham"],
]
NUMBERED = [[11, 12, 13], [13], [12, 11], [14, 13, 11, 15]]
SPREAD = [basket + [None] * (4 - len(basket)) for basket in BASKETS]
PADDED = pd.DataFrame(SPREAD).to_csv(index=False, header=False)


def lines(header, line):
    return header + "".join(line(at, basket) + "\n" for at, basket in enumerate(BASKETS))


FILES = {
    "ragged": lines("", lambda at, basket: ",".join(basket)),
    "ragged with tabs and CRLF": lines("", lambda at, basket: "\t".join(basket) + "\r"),
    "ragged below comments": lines("# Exported today\n\n", lambda at, basket: ",".join(basket)),
    "padded": PADDED,
    "padded by pandas": pd.DataFrame(SPREAD).to_csv(index=False),
    "numbered columns": "Item 1,Item 2,Item 3,Item 4\n" + PADDED,
    "an id and numbered columns": "basket,item1,item2,item3,item4\n"
    + "".join(f"{at},{line}\n" for at, line in enumerate(PADDED.splitlines())),
    "Python's lists": lines("order_id,product\n", lambda at, basket: f'{at},"{basket}"'),
    "a plural name": lines("order_id,products\n", lambda at, basket: f'{at},"{", ".join(basket)}"'),
    "one quoted column": lines("items\n", lambda at, basket: f'"{",".join(basket)}"'),
    "a count of items": "Item(s),Item 1,Item 2,Item 3,Item 4\n"
    + "".join(
        f"{len(each)},{line}\n" for each, line in zip(BASKETS, PADDED.splitlines(), strict=True)
    ),
    "quantities": lines(
        "order_id,items\n", lambda at, basket: f"{at}," + "; ".join(f"2x {b}" for b in basket)
    ),
    "bars": lines("order_id,item_ids\n", lambda at, basket: f"{at},{'|'.join(basket)}"),
    "JSON lists": json.dumps(BASKETS),
    "JSON lines": lines("", lambda at, basket: json.dumps({"items": basket})),
    "records": lines("", lambda at, basket: json.dumps({"lines": [{"sku": b} for b in basket]})),
    "records in a cell": pd.DataFrame(
        {
            "order_id": range(4),
            "items": [json.dumps([{"sku": b} for b in each]) for each in BASKETS],
        }
    ).to_csv(index=False),
}


def grouped(source, by="session", **options):
    rows = offbeat.read(source, **options).to_polars()
    return rows.group_by(by, maintain_order=True).agg("item")["item"].to_list()


@pytest.mark.parametrize("layout", [None, "baskets"])
@pytest.mark.parametrize("way", FILES)
def test_baskets_however_they_are_written(saved, way, layout):
    name = "log.json" if way == "JSON lists" else "log.txt"
    assert grouped(saved(FILES[way], name), layout=layout) == BASKETS


def test_baskets_in_memory_and_as_numbers(saved):
    for source in BASKETS, pd.DataFrame(SPREAD), {"basket": BASKETS}:
        assert grouped(source) == BASKETS
    text = "".join(" ".join(map(str, basket)) + " \n" for basket in NUMBERED)
    assert grouped(saved(text)) == [[*map(str, basket)] for basket in NUMBERED]


def test_a_count_at_the_start_of_each_line_is_the_user(saved):
    text = "".join(" ".join(map(str, [at, *basket])) + "\n" for at, basket in enumerate(NUMBERED))
    assert grouped(saved(text), "user") == [[*map(str, basket)] for basket in NUMBERED]


def test_lists_beside_the_items_hold_their_ratings():
    events = offbeat.read({"user": [1, 2], "items": [[7, 8], [7]], "ratings": [[5, 1], [3]]})
    assert events.to_polars().rows() == [(1, 7, 5), (1, 8, 1), (2, 7, 3)]


def test_text_beside_the_items_holds_their_ratings(saved):
    events = offbeat.read(saved('user,item_ids,item_ratings\n1,"7,8","5,2"\n2,7,3\n'))
    assert events.rating.tolist() == [5, 2, 3]


def test_a_list_for_each_user():
    by_user = dict(zip("wxyz", BASKETS, strict=True))
    for source in by_user, pd.Series(by_user, name="items").rename_axis("user"):
        assert grouped(source, "user") == BASKETS


def test_an_order_number_on_the_first_line_alone(saved):
    text = "order_id,customer,status,sku\n1,ann,refunded,a\n,,,b\n2,bo,paid,c\n,,,d\n"
    assert offbeat.read(saved(text)).to_polars().rows() == [("bo", "c", 0), ("bo", "d", 0)]
    guests = offbeat.read(saved("order_id,customer,sku\n1,ann,a\n1,ann,b\n,,c\n"))
    assert guests.to_polars().row(2) == (None, "c", None)


def test_a_forms_answers(saved):
    path = saved("Timestamp,Name,Heat,Up\n2024-01-01,ann,x,\n2024-01-02,bo,,x\n")
    with pytest.raises(InputError, match=r"line 2: 'ann' .*--user-col"):
        offbeat.read(path, layout="matrix")
    events = offbeat.read(path, layout="matrix", user_col="Name")
    assert events.to_polars().rows() == [("ann", "Heat"), ("bo", "Up")]


def test_a_bad_entry_is_refused_with_its_records_number(saved):
    orders = [{"user": 1, "items": [{"sku": "a", "qty": each}] * 2} for each in ("1", "few")]
    with pytest.raises(InputError, match="record 2: 'few'"):
        offbeat.read(saved(json.dumps(orders), "log.json"))


def test_titles_with_commas_and_brackets_are_not_lists(saved):
    titles = ["Matrix, The", "[REC]", "Good, Bad, Ugly", "Thing, The", "The Thing"]
    text = "user,movie\n" + "".join(f'1,"{title}"\n' for title in titles)
    assert grouped(saved(text), "user") == [titles]


RATINGS = pd.DataFrame(
    [(1, 101, 5), (1, 103, 2), (2, 102, 4), (3, 101, 3), (3, 102, 5)],
    columns=["user", "item", "rating"],
)
PIVOT = RATINGS.pivot(index="user", columns="item", values="rating")
MATRICES = {
    "NaN": PIVOT,
    "zeros": PIVOT.fillna(0),
    "-1": PIVOT.fillna(-1),
    "blanks": PIVOT.to_csv(),
    "a blank corner": PIVOT.rename_axis(None).to_csv(),
    "semicolons": PIVOT.to_csv(sep=";", decimal=",", na_rep="NA"),
    "items down the side": PIVOT.T.to_csv(),
    "titles down the side": PIVOT.T.rename_axis("title").to_csv(),
    "an index without a name": PIVOT.rename_axis(None),
    "sparse columns": PIVOT.astype(pd.SparseDtype(float)),
    "question marks": PIVOT.to_csv(na_rep="?"),
    "totals": RATINGS.pivot_table("rating", "user", "item", "sum", margins=True).to_csv(),
    "the rows' name on its own line": PIVOT.to_csv()
    .replace("user", "item")
    .replace("\n", "\nuser,,,\n", 1),
    "a dict for each user": {user: row.dropna().to_dict() for user, row in PIVOT.iterrows()},
    "the same in JSON": json.dumps({u: row.dropna().to_dict() for u, row in PIVOT.iterrows()}),
}


@pytest.mark.parametrize("way", MATRICES)
def test_a_matrix_however_it_is_written(saved, way):
    source = saved(MATRICES[way]) if isinstance(MATRICES[way], str) else MATRICES[way]
    rows = offbeat.read(source).to_polars().cast(int).sort("user", "item").rows()
    assert rows == [*RATINGS.itertuples(index=False, name=None)]


def test_nan_in_a_matrix_is_no_event():
    cells = np.array([[5, np.nan, np.nan, 2], [np.nan, 4, np.nan, np.nan]])
    masked = np.ma.masked_equal(np.nan_to_num(cells, nan=9), 9)
    wide = np.pad(cells, [(0, 0), (0, 10_000)], constant_values=np.nan)
    for source in cells, scipy.sparse.csr_array(cells), masked, wide:
        assert offbeat.read(source).to_polars().rows() == [(0, 0, 5), (0, 3, 2), (1, 1, 4)]


def test_a_zero_among_blanks_is_a_dislike():
    cells = np.array([[1, np.nan, np.nan, 0], [np.nan, 1, np.nan, np.nan]])
    assert offbeat.read(cells).rating.tolist() == [1, 0, 1]


def test_an_array_of_events_is_no_matrix():
    rows = [(0, 0, 5), (0, 1, 3), (1, 0, 4), (2, 1, 1)]
    assert offbeat.read(np.array(rows)).to_polars().rows() == rows


def test_one_column_of_a_matrix_is_not_the_item(saved):
    with pytest.raises(InputError, match="--layout matrix"):
        offbeat.read(saved(PIVOT.to_csv()), item_col="101")
