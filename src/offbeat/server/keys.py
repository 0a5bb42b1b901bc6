"""The API key: the one in the environment, or one that the server makes and keeps."""

import os
import secrets
from pathlib import Path

from offbeat.errors import SettingsError
from offbeat.io.atomic import PRIVATE, replacing

KEY_VARIABLE = "OFFBEAT_API_KEY"
_SHORTEST = 16


def given_key() -> str | None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    return _checked(key, KEY_VARIABLE) if key else None


def kept_key(path: Path) -> str:
    """The key in a file that only its owner can read, made if there is none."""
    try:
        if not path.exists():
            with replacing(path, PRIVATE) as draft:
                draft.write_text(secrets.token_hex(24) + "\n")
        status = path.stat()
        if os.name == "posix" and (status.st_mode & 0o077 or status.st_uid != os.geteuid()):
            raise SettingsError(
                f"other accounts may know the key in {path}; delete the file to get a new key, "
                f"or set {KEY_VARIABLE}"
            )
        return _checked(path.read_text(errors="replace").strip(), str(path))
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None


def _checked(key: str, source: str) -> str:
    if len(key) >= _SHORTEST and key.isascii() and key.isprintable():
        return key
    raise SettingsError(f"{source} needs at least {_SHORTEST} ASCII characters")
