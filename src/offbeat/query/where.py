"""`where`: a SQL condition on item attributes, from anybody.

Polars' SQL can do far more than filter, and some of that is costly. So the text never reaches it
as typed: sqlglot parses it, and it is written out again from the nodes that `_Checker` allows.
"""

from itertools import pairwise, zip_longest
from typing import Any

import polars as pl
from sqlglot import Parser, Token, Tokenizer, TokenType, exp
from sqlglot.errors import ParseError, TokenError

from offbeat.data.catalog import Catalog
from offbeat.errors import InputError, LimitError
from offbeat.io.columns.attributes import TRUTH
from offbeat.kernels.types import Flags
from offbeat.limits import MAX_PATTERN_LENGTH, MAX_WHERE_LENGTH, MAX_WHERE_PARTS

_KEYWORDS = "AND OR NOT IN BETWEEN IS NULL LIKE ILIKE TRUE FALSE == != <> <= >=".split()
_FUNCTIONS = ("lower", "upper", "abs", "any", "array_contains")
_TYPES = {"number": "number", "boolean": "flag", "terms": "terms", "vector": "vector"}
#: The nodes whose operands and result have one type: that type, and the node's SQL.
_OPERATIONS: dict[type, tuple[str, str]] = {
    exp.And: ("condition", "{} and {}"),
    exp.Or: ("condition", "{} or {}"),
    exp.Not: ("condition", "not {}"),
    exp.Add: ("number", "{} + {}"),
    exp.Sub: ("number", "{} - {}"),
    exp.Mul: ("number", "{} * {}"),
    exp.Neg: ("number", "- {}"),
    exp.Abs: ("number", "abs({})"),
    exp.Lower: ("text", "lower({})"),
    exp.Upper: ("text", "upper({})"),
}
_SIGNS = {exp.EQ: "=", exp.NEQ: "!=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_NO_CONDITION = "it is not a condition such as `price < 5 and stock > 0`"
#: What to say when a value of one of these types stands where it cannot.
_ADVICE = {
    "null": "write `is null` or `is not null`",
    "flag": "test a flag as in `on_sale`, `not on_sale` or `on_sale = 1`",
    "terms": "test a list of terms as in `'jazz' in genres`",
    "vector": "a vector can only be tested with `is null`",
}


class _Tokenizer(Tokenizer):
    """Without comments and SQL's other keywords, so that an attribute may be called `group`."""

    # `contains` takes the place of REGEXP, which is an operator that `not` can precede.
    KEYWORDS = {key: Tokenizer.KEYWORDS[key] for key in _KEYWORDS} | {"CONTAINS": TokenType.RLIKE}
    IDENTIFIERS = ['"', "`"]  # noqa: RUF012
    COMMENTS = []  # noqa: RUF012


_VALUES = {TokenType.STRING, TokenType.NUMBER, TokenType.DOT, TokenType.COMMA}
_ALLOWED = {*_VALUES, *_Tokenizer.KEYWORDS.values(), TokenType.IDENTIFIER, TokenType.VAR}
_ALLOWED |= {Tokenizer.SINGLE_TOKENS[sign] for sign in "+-*/%<>()"}


def passing(catalog: Catalog, where: str) -> Flags:
    """Which items pass `where`. A test of a missing value fails, and so does its opposite.

    A condition has comparisons, arithmetic, `and`, `or`, `not`, `in`, `between`, `like`, `ilike`,
    `is null`, `lower`, `upper` and `abs`. `'jazz' in genres` tests a term list. `item` is the id.
    """
    if len(where) > MAX_WHERE_LENGTH:
        raise LimitError(f"`where` has {len(where):,} characters; the most is {MAX_WHERE_LENGTH:,}")
    checker = _Checker(catalog)
    try:
        condition = pl.sql_expr(checker.sql(_parse(where, checker.types), "condition")).fill_null(
            False
        )
        return checker.table.with_columns(passes=condition)["passes"].to_numpy(writable=True)
    except LimitError:
        raise
    except (InputError, UnicodeError, pl.exceptions.PolarsError) as error:
        cause = str(error).splitlines()[0]
        known = ", ".join(f"{name} ({kind})" for name, kind in list(checker.types.items())[:40])
        raise InputError(f"cannot use `where`: {cause}; the attributes are {known}") from None


def _parse(where: str, types: dict[str, str]) -> Any:
    try:
        return Parser().parse_into(exp.Condition, _tokens(where, types), where)[0]
    except TokenError:
        raise InputError("a quote is never closed") from None
    except (ParseError, RecursionError) as error:
        if isinstance(error.__cause__ or error, RecursionError):
            raise LimitError("`where` has too many brackets within brackets") from None
        raise InputError(_NO_CONDITION) from None


def _tokens(where: str, types: dict[str, str]) -> list[Token]:
    """The tokens, with each run of bare words, such as `release year`, as a quoted attribute."""
    tokens: list[Token] = []
    for token in _Tokenizer().tokenize(where):
        if token.token_type not in _ALLOWED:
            raise InputError(f"{token.text!r} is not allowed")
        if tokens and tokens[-1].token_type == token.token_type == TokenType.VAR:
            tokens[-1].text += f" {token.text}"
        else:
            tokens.append(token)
    kinds = [token.token_type for token in tokens]
    # A list may be long, also where its text is in double quotes, as names are.
    listed = list(pairwise(kinds)).count((TokenType.COMMA, TokenType.IDENTIFIER))
    if sum(kind not in _VALUES for kind in kinds) - listed > MAX_WHERE_PARTS:
        raise LimitError(f"`where` has more than {MAX_WHERE_PARTS} names, signs and keywords")
    for token, following in zip_longest(tokens, kinds[1:]):
        if token.token_type != TokenType.VAR:
            continue
        if following != TokenType.L_PAREN:
            token.token_type = TokenType.IDENTIFIER
            if token.text.lower() not in TRUTH:
                token.text = _attribute(token.text, types)
        elif token.text.lower() not in _FUNCTIONS:
            raise InputError(f"there is no function {token.text!r}, only {', '.join(_FUNCTIONS)}")
    return tokens


def _attribute(typed: str, types: dict[str, str]) -> str:
    """The attribute that is meant, whatever its letter case, spaces and underscores."""

    def plain(name: str) -> str:
        return name.casefold().replace(" ", "").replace("_", "")

    found = [typed] if typed in types else [name for name in types if plain(name) == plain(typed)]
    if len(found) > 1:
        raise InputError(f"{typed!r} could be {' or '.join(map(repr, found))}")
    if not found:
        raise InputError(f"there is no attribute {typed!r} (text goes in 'single quotes')")
    return found[0]


class _Checker:
    """Checks the types in a parse tree, and writes it as SQL on the columns of `table`."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self.table = catalog, catalog.ids.labels.to_frame("item")
        self.types = {"item": "text"} | {
            name: _TYPES.get(kind, "text") for name, kind in catalog.kinds.items()
        }

    def sql(self, node: Any, wanted: str) -> str:
        """The SQL of a node that must have the type `wanted`."""
        found, sql = self._typed(node)
        if found != wanted and (found, wanted) != ("flag", "condition"):
            raise _misuse(found, wanted)
        return sql

    def _typed(self, node: Any) -> tuple[str, str]:
        """A node's type and its SQL."""
        match node:
            case _ if type(node) in _OPERATIONS:
                kind, form = _OPERATIONS[type(node)]
                return kind, form.format(*(self.sql(op, kind) for op in node.iter_expressions()))
            case exp.Div() | exp.Mod():
                sign = "/" if isinstance(node, exp.Div) else "%"
                left, right = self.sql(node.this, "number"), self._divisor(node.expression)
                return "number", f"{left} {sign} {right}"
            case exp.Paren():
                kind, sql = self._typed(node.this)
                return kind, f"({sql})"
            case exp.Column() if not node.table:
                name = _attribute(node.name, self.types)
                return self.types[name], self._add_column(_values(self._catalog, name))
            case exp.Literal():
                return ("text", _quoted(node.name)) if node.is_string else ("number", node.name)
            case exp.Boolean():
                return "flag", str(node.this)
            case exp.Null():
                return "null", "null"
        return "condition", self._predicate(node)

    def _predicate(self, node: Any) -> str:
        match node:
            case exp.EQ(expression=exp.Any(this=terms)):
                return self._contains(terms, node.this)
            case exp.In(args={"field": terms}):
                return self._contains(terms, node.this)
            case exp.ArrayContains() | exp.RegexpLike():
                return self._contains(node.this, node.expression)
            case exp.EQ() | exp.NEQ():
                kind, left = self._operand(node.this, "number", "text", "flag")
                right = self._constant(node.expression, kind) or self.sql(node.expression, kind)
                return f"{left} {_SIGNS[type(node)]} {right}"
            case exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
                kind, left = self._operand(node.this, "number", "text")
                return f"{left} {_SIGNS[type(node)]} {self.sql(node.expression, kind)}"
            case exp.Between():
                kind, left = self._operand(node.this, "number", "text")
                low, high = (self.sql(node.args[end], kind) for end in ("low", "high"))
                return f"{left} between {low} and {high}"
            case exp.In() if node.expressions:
                kind, left = self._operand(node.this, "number", "text")
                values = (self._required_constant(each, kind) for each in node.expressions)
                return f"{left} in ({', '.join(values)})"
            case exp.Like() | exp.ILike():
                if len(node.expression.name) > MAX_PATTERN_LENGTH:
                    most = MAX_PATTERN_LENGTH
                    raise LimitError(f"a `like` pattern has more than {most} characters")
                left = self.sql(node.this, "text") + " not" * bool(node.args.get("negate"))
                return f"{left} {node.key} {self._required_constant(node.expression, 'text')}"
            case exp.Is(expression=exp.Null()):
                return f"{self._operand(node.this, *_TYPES.values(), 'text')[1]} is null"
            case exp.Is(expression=exp.Boolean(this=truth)):
                return f"{self.sql(node.this, 'flag')} is {truth}"
        raise InputError(_NO_CONDITION)

    def _operand(self, node: Any, *allowed: str) -> tuple[str, str]:
        kind, sql = self._typed(node)
        if kind not in allowed:
            raise _misuse(kind)
        return kind, sql

    def _contains(self, terms: Any, term: Any) -> str:
        column, text = self.sql(terms, "terms"), self._constant(term, "text")
        if text is None:
            raise _misuse("terms")
        return f"array_contains({column}, {text})"

    def _constant(self, node: Any, kind: str) -> str | None:
        """`42` and `"Blur"` stand for text, and `1` and `'yes'` for a flag, where one is due."""
        if kind == "number":
            return self.sql(node, kind) if node.is_number else None
        is_word = isinstance(node, exp.Column) and not node.table and node.name not in self.types
        if not (is_word or isinstance(node, exp.Literal)):
            return None
        if kind == "text":
            return _quoted(node.name)
        return str(TRUTH[node.name.lower()]) if node.name.lower() in TRUTH else None

    def _required_constant(self, node: Any, kind: str) -> str:
        if constant := self._constant(node, kind):
            return constant
        raise _misuse(self._typed(node)[0], kind)

    def _divisor(self, node: Any) -> str:
        """A zero becomes null, since Polars would put 0 / 0 above every number."""
        sql = self.sql(node, "number")
        if node.find(exp.Div, exp.Mod):  # `nullif` works it out twice, and so would each within it
            sql = self._add_column(pl.sql_expr(sql))
        return f"nullif({sql}, 0)"

    def _add_column(self, values: pl.Series | pl.Expr) -> str:
        name = f"c{self.table.width}"
        self.table = self.table.with_columns(values.alias(name))
        return name


def _misuse(*types: str) -> InputError:
    if set(types) == {"text", "number"}:
        return InputError("it mixes text and numbers")
    return InputError(next((_ADVICE[each] for each in types if each in _ADVICE), _NO_CONDITION))


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _values(catalog: Catalog, name: str) -> pl.Series:
    if name not in catalog.kinds:
        return catalog.ids.labels.cast(pl.String)
    values = catalog.attributes[name]
    if values.dtype.is_integer():  # narrow and unsigned integers would wrap around
        return values.cast(pl.Int64, strict=False)
    return values.fill_nan(None) if values.dtype.is_float() else values
