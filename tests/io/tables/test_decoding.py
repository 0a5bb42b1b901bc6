import pytest

import offbeat
from offbeat.errors import InputError

WIDE = ",2024-01-31 10:00:00,SKU-48213,credit card,customer@example.com"


def log(names, encoding, rest=""):
    header = "user,item" + ",time,ref,paid,contact" * bool(rest)
    rows = "".join(f"{user},{name}{rest}\n" for user in range(40) for name in names)
    return f"{header}\n{rows}".encode(encoding)


@pytest.mark.parametrize("rest", ["", WIDE])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Кружка", "Чайник"]),
        ("koi8_r", ["Кружка", "Чайник"]),
        ("cp1253", ["Καρέκλα", "Λάμπα"]),
        ("cp1255", ["כיסא", "מנורה"]),
    ],
)
def test_another_alphabet_does_not_pass_for_western(saved, encoding, names, rest):
    path = saved(log(names, encoding, rest))
    with pytest.raises(InputError, match="set --encoding"):
        offbeat.read(path)
    assert offbeat.read(path, encoding=encoding).items.values == names
    assert offbeat.read(saved(log(names, "utf-8", rest))).items.values == names


@pytest.mark.parametrize("rest", ["", WIDE])
@pytest.mark.parametrize(
    "names", [["Café crème", "Théière"], ["Größe", "Öl"], ["12 €", "Men’s “best”"]]
)
def test_western_text_needs_no_option(saved, names, rest):
    events = offbeat.read(saved(log(names, "cp1252", rest)))
    assert events.items.values == names
    assert "--encoding sets another" in " ".join(events.notes)
