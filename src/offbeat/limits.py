"""The stated limits. Each is far above real use, and input past one is refused at once."""

MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 10_000
#: Of one compressed file, zip member or workbook, and of standard input.
MAX_UNPACKED_BYTES = 8 << 30
#: Unpacked size over packed size, once past `SMALL_UNPACKED_BYTES`. Real logs stay under 50.
MAX_UNPACKING_RATIO = 200
SMALL_UNPACKED_BYTES = 64 << 20
#: Rows are numbered with 32-bit integers.
MAX_EVENTS = 2**31 - 1
MAX_LIST_LENGTH = 100_000
MAX_SHELVES = 20
MAX_HISTORY_LENGTH = 1_000_000
#: Of a `where` filter: characters; names, signs and keywords; characters of one `like` pattern.
MAX_WHERE_LENGTH = 2_000
MAX_WHERE_PARTS = 100
MAX_PATTERN_LENGTH = 100
#: Of `Rules`: the length of a list, and the entries of each kind of rule.
MAX_RULED_LENGTH = 1_000
MAX_RULES = 10
