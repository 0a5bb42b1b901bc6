"""The exceptions. Each message is one line that names the cause and, if there is one, the cure."""


class OffbeatError(Exception):
    """A mistake that the caller can correct. Its one line names the cause.

    Example:
        >>> try:
        ...     offbeat.read("missing.csv")
        ... except offbeat.OffbeatError as error:
        ...     print(error)
        there is no file missing.csv
    """


class InputError(OffbeatError, ValueError):
    """A file, table, id or query that cannot be used as given."""


class EmptyTableError(InputError):
    """A table with a header and no rows."""


class SettingsError(OffbeatError, ValueError):
    """A setting that is unknown or out of range."""


class LimitError(InputError):
    """Input past a stated limit, or work that would not fit in memory."""


class ModelFileError(OffbeatError):
    """A model file that is missing, damaged or from a newer release."""


class OutputError(OffbeatError):
    """A file that could not be written. Whatever stood at its path is still whole."""


class MissingExtraError(OffbeatError, ImportError):
    """A feature whose optional dependency is not installed."""
