"""`where`: a SQL condition on item attributes, from anybody.

Polars' SQL can do far more than filter, and some of that is costly. So the text never reaches it
as typed: it is split into known tokens, which must add up to one well-typed condition.
"""

import re
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from offbeat.data.catalog import Catalog
from offbeat.errors import InputError, LimitError
from offbeat.io.columns.attributes import TRUTH
from offbeat.kernels.types import Flags
from offbeat.limits import MAX_PATTERN_LENGTH, MAX_WHERE_LENGTH, MAX_WHERE_PARTS

_KEYWORD = r"(?:and|or|not|in|between|is|null|like|ilike|contains|true|false)\b"
_WORD = rf"(?!{_KEYWORD})[^\W\d]\w*"
_TOKEN = re.compile(
    rf"""(?P<string>'(?:[^']|'')*')
    | (?P<quoted>"(?:[^"]|"")*"|`[^`]*`)
    | (?P<digits>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?)
    | (?P<function>{_WORD})(?=\s*\()
    | (?P<name>{_WORD}(?:\ +{_WORD})*)
    | (?P<sign>{_KEYWORD}|[<>!=]=|<>|[-+*/%<>=(),])
    | (?P<stray>\S)""",
    re.VERBOSE | re.IGNORECASE,
)
_FUNCTIONS = ("lower", "upper", "abs", "any", "array_contains")
_ROLES = {"number": "NUMBER", "boolean": "FLAG", "terms": "TERMS"}

# The grammar reads a row of roles, each followed by a space. A keyword or sign is its own role.
_NUMBER, _TEXT, _FLAG = "(NUMBER|DIGITS) ", "(TEXT|STRING) ", "(FLAG|true|false) "
_EQUAL, _COMPARE, _NOT = "(==?|!=|<>) ", "(==?|!=|<>|[<>]=?) ", "(not )?"
_TEST = "(TEST|FLAG|true|false) "
#: What each phrase amounts to, from the tightest binding to the loosest.
_GRAMMAR = [
    (r"in \( STRING (, STRING )*\) ", "in STRINGS "),
    (r"in \( (- )?DIGITS (, (- )?DIGITS )*\) ", "in NUMBERS "),
    (rf"(lower|upper) \( {_TEXT}\) ", "TEXT "),
    (rf"(abs )?\( {_NUMBER}\) |{_NUMBER}[-+*/%] {_NUMBER}", "NUMBER "),
    (rf"(?<!NUMBER )(?<!DIGITS )(?<!\) )- {_NUMBER}", "NUMBER "),
    (rf"{_NUMBER}{_COMPARE}{_NUMBER}|{_TEXT}{_COMPARE}{_TEXT}", "TEST "),
    (rf"{_NUMBER}{_NOT}(in NUMBERS |between {_NUMBER}and {_NUMBER})", "TEST "),
    (rf"{_TEXT}{_NOT}(in STRINGS |between {_TEXT}and {_TEXT}|i?like STRING )", "TEST "),
    (rf"FLAG ({_EQUAL}{_FLAG}|is {_NOT}(true|false) )", "TEST "),
    (rf"(NUMBER|TEXT|FLAG|TERMS) is {_NOT}null ", "TEST "),
    (rf"STRING ({_NOT}in TERMS |= any \( TERMS \) )|TERMS {_NOT}contains STRING ", "TEST "),
    (r"array_contains \( TERMS , STRING \) ", "TEST "),
    (rf"not {_TEST}|\( {_TEST}\) |{_TEST}(and|or) {_TEST}", "TEST "),
]
#: The advice for what is left when no phrase fits.
_MISTAKES = [
    (r"null", "write `is null` or `is not null`"),
    (r"FLAG [<>]", "test a flag as in `on_sale`, `not on_sale` or `on_sale = 1`"),
    (r"TERMS", "test a list of terms as in `'jazz' in genres`"),
    (r"(TEXT|STRING).*(NUMBER|DIGITS)|(NUMBER|DIGITS).*(TEXT|STRING)", "it mixes text and numbers"),
    (r"", "it is not a condition such as `price < 5 and stock > 0`"),
]
#: After these roles only text can follow, so `42` and `"Blur"` are taken as text.
_AWAITS_TEXT = re.compile(
    rf"(TEXT (\) )?({_EQUAL}|{_NOT}(i?like |in \( (STRING , )*))|contains |TERMS , )$"
)
#: A flag is compared as its file spells it, as in `on_sale = 1` or `on_sale = 'yes'`.
_AWAITS_FLAG = re.compile(rf"FLAG {_EQUAL}$")


class _Token(NamedTuple):
    role: str
    sql: str


def passing(catalog: Catalog, where: str) -> Flags:
    """Which items pass `where`. A test of a missing value fails, and so does its opposite.

    A condition has comparisons, arithmetic, `and`, `or`, `not`, `in`, `between`, `like`, `ilike`,
    `is null`, `lower`, `upper` and `abs`. `'jazz' in genres` tests a term list. `item` is the id.
    """
    if len(where) > MAX_WHERE_LENGTH:
        raise LimitError(f"`where` has {len(where):,} characters; the most is {MAX_WHERE_LENGTH:,}")
    roles = {name: _ROLES.get(kind, "TEXT") for name, kind in catalog.kinds.items()}
    roles = {"item": "TEXT"} | roles
    used: list[str] = []
    try:
        tokens = _tokens(where, roles, used)
        _check_grammar(tokens)
        condition = pl.sql_expr(" ".join(_sql(tokens))).fill_null(False)
        columns = {f"c{at}": _column(catalog, name) for at, name in enumerate(used)}
        table = pl.DataFrame({"item": catalog.ids.labels, **columns})
        return table.with_columns(passes=condition)["passes"].to_numpy(writable=True)
    except LimitError:
        raise
    except (InputError, UnicodeError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        known = ", ".join(f"{name} ({role.lower()})" for name, role in list(roles.items())[:40])
        raise InputError(f"cannot use `where`: {cause}; the attributes are {known}") from None


def _tokens(where: str, roles: dict[str, str], used: list[str]) -> list[_Token]:
    """The tokens, with each attribute renamed by its place in `used`, which this fills."""
    tokens: list[_Token] = []
    for match in _TOKEN.finditer(where):
        form, typed = str(match.lastgroup), match.group()
        word = typed.lower()
        bare = typed[1:-1].replace(typed[0] * 2, typed[0]) if form == "quoted" else typed
        if form == "stray":
            fault = "never closed" if typed in "'\"`" else "not allowed"
            raise InputError(f"{typed!r} is {fault}")
        if form == "function" and word not in _FUNCTIONS:
            raise InputError(f"there is no function {typed!r}, only {', '.join(_FUNCTIONS)}")
        truth = TRUTH.get(word.strip("'"))
        if truth is not None and bare not in roles and _AWAITS_FLAG.search(_row(tokens)):
            tokens.append(_Token(str(truth).lower(), str(truth)))
        elif (
            form in ("quoted", "digits") and bare not in roles and _AWAITS_TEXT.search(_row(tokens))
        ):
            tokens.append(_Token("STRING", "'" + bare.replace("'", "''") + "'"))
        elif form in ("quoted", "name"):
            if (name := _attribute(bare, roles)) not in used:
                used.append(name)
            tokens.append(_Token(roles[name], f"c{used.index(name)}"))
        else:
            tokens.append(_Token(form.upper() if form in ("string", "digits") else word, typed))
    return tokens


def _attribute(typed: str, roles: dict[str, str]) -> str:
    """The attribute that is meant, whatever its letter case, spaces and underscores."""

    def plain(name: str) -> str:
        return name.casefold().replace(" ", "").replace("_", "")

    found = [typed] if typed in roles else [name for name in roles if plain(name) == plain(typed)]
    if len(found) > 1:
        raise InputError(f"{typed!r} could be {' or '.join(map(repr, found))}")
    if not found:
        raise InputError(f"there is no attribute {typed!r} (text goes in 'single quotes')")
    return found[0]


def _row(tokens: list[_Token]) -> str:
    return "".join(f"{token.role} " for token in tokens)


def _check_grammar(tokens: list[_Token]) -> None:
    if sum(token.role not in ("STRING", "DIGITS", ",") for token in tokens) > MAX_WHERE_PARTS:
        raise LimitError(f"`where` has more than {MAX_WHERE_PARTS} names, signs and keywords")
    for before, token in pairwise(tokens):
        if before.role.endswith("like") and len(token.sql) - 2 > MAX_PATTERN_LENGTH:
            raise LimitError(f"a `like` pattern has more than {MAX_PATTERN_LENGTH} characters")
    row = _row(tokens)
    while rule := next((rule for rule in _GRAMMAR if re.search(rule[0], row)), None):
        row = re.sub(*rule, row)
    if not re.fullmatch(_TEST, row):
        raise InputError(next(advice for sign, advice in _MISTAKES if re.search(sign, row)))


def _sql(tokens: list[_Token]) -> list[str]:
    """The tokens as Polars reads them. It lacks `'x' in terms`, and has 0 / 0 above any number."""
    words: list[str] = []
    for before, token in pairwise([_Token("", ""), *tokens]):
        if before.role == "contains" or (before.role, token.role) == ("in", "TERMS"):
            del words[-1]
            negation = words.pop() if words[-1].lower() == "not" else ""
            other = words.pop()
            terms, term = (token.sql, other) if token.role == "TERMS" else (other, token.sql)
            words.append(f"({negation} array_contains({terms}, {term}))")
        elif before.role in ("/", "%"):
            if token.role not in ("NUMBER", "DIGITS"):
                raise InputError("a divisor must be one attribute or one positive number")
            words.append(f"nullif({token.sql}, 0)")
        else:
            words.append(token.sql)
    return words


def _column(catalog: Catalog, name: str) -> pl.Series:
    if name not in catalog.kinds:
        return catalog.ids.labels.cast(pl.String)
    values = catalog.attributes[name]
    if values.dtype.is_integer():  # narrow and unsigned integers would wrap around
        return values.cast(pl.Int64, strict=False)
    return values.fill_nan(None) if values.dtype.is_float() else values
