"""Published downloads: which of their files to read, and the columns of those without a header."""

from offbeat.io.formats import movielens

TABLE_SUFFIX = r"\.(csv|tsv|txt|dat|data|jsonl?|ndjson|parquet|pq|xlsx)(\.(gz|bz2|xz|zst))?"
#: The names of a log and of the items file that comes with it: MovieLens, then RecBole.
WITH_ITEMS = [
    (rf"ratings{TABLE_SUFFIX}|u\.data", rf"movies{TABLE_SUFFIX}|u\.item"),
    (r".*\.inter", r".*\.item"),
]
#: The files to take from a download that holds others too. The first pattern that is found wins.
DOWNLOADS = {
    "log": [
        r"(streaming_history_audio_.*|endsong.*)\.json",
        r"streaminghistory(_music_)?\d+\.json",
        r"apple music play activity\.csv",
        r"listens/\d{4}/\d+\.jsonl",
        r"userid-timestamp-artid-artname-traid-traname\.tsv",
        *(log for log, _ in WITH_ITEMS),
    ],
    "items": [items for _, items in WITH_ITEMS],
}

_CELL = r'("([^"]|"")*"|[^,]*)'
_STAMP = r"[\d-]{10}T[\d:.]+Z"
_SCROBBLE = rf"(?!\d+,\d+,|[^,]*,[^,]*,\d(\.\d)?,)({_CELL},){{3}}"
_SCROBBLED_AT = r'"?\d\d? [A-Z][a-z]{2} \d{4},? \d\d:\d\d"?'
#: The files without a header: what a line looks like, the separator and the columns.
HEADERLESS = [
    *movielens.LAYOUTS,
    (  # Last.fm-1K
        r"user_\d+\t[\d-]+T[\d:]+Z(\t[^\t]*){4}",
        "\t",
        "user timestamp artist_mbid artist track_mbid track".split(),
    ),
    (_SCROBBLE + _SCROBBLED_AT, ",", "artist album track date".split()),
    (
        rf'{_SCROBBLE}({_SCROBBLED_AT}|"?[\d./-]{{10}} [\d:]{{8}} [+-]\d\d:\d\d"?)'
        r'(,"?([0-9a-f-]{36})?"?){2}',
        ",",
        "artist album track date first_mbid second_mbid".split(),
    ),
    (  # Amazon's reviews of 2018, which put the product first
        r"(B0[0-9A-Z]{8}|\d{9}[\dX]),A[0-9A-Z]{4,},\d(\.0)?,\d{9,10}",
        ",",
        "item user rating timestamp".split(),
    ),
    (  # Taobao
        r"(\d+,){3}(pv|cart|fav|buy),-?\d+",
        ",",
        "user item category behavior timestamp".split(),
    ),
    (rf"\d+,{_STAMP},214\d{{6}},\w+", ",", "session timestamp item context".split()),  # Yoochoose
    (rf"\d+,{_STAMP},214\d{{6}},\d+,\d+", ",", "session timestamp item price pieces".split()),
    (  # Gowalla and Brightkite
        rf"\d+\t{_STAMP}(\t-?\d+\.\d+){{2}}\t\w+",
        "\t",
        "user timestamp latitude longitude item".split(),
    ),
    (  # Last.fm-360K
        r"[0-9a-f]{40}\t[0-9a-f-]{36}\t[^\t]*\t\d+",
        "\t",
        "user artist_mbid artist plays".split(),
    ),
]
#: Columns to rename. lastfmstats.com writes the user's name into its header.
RENAMED = {r"Date#.*": "Date"}
