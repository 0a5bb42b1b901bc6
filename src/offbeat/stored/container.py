"""A model file's container: arrays and JSON in safetensors, with a version and a checksum."""

import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow.ipc
import xxhash
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from offbeat.errors import ModelFileError
from offbeat.io.atomic import StrPath, replacing
from offbeat.io.write import arrow_table
from offbeat.kernels.types import Bytes

Arrays = Mapping[str, NDArray[Any]]


def write(
    path: StrPath, version: int, header: Mapping[str, Any], arrays: Arrays, mode: int | None
) -> None:
    """Write the file whole, or leave what was there."""
    packed = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    text = json.dumps(header)
    metadata = {"offbeat": str(version), "header": text, "checksum": _checksum(text, packed)}
    with replacing(path, mode) as draft:
        try:
            save_file(packed, draft, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from error


def read(path: StrPath, newest: int) -> tuple[int, dict[str, Any], dict[str, NDArray[Any]]]:
    """The format, the header and the arrays, once the checksum has shown them whole."""
    place = os.path.expanduser(path)
    if not os.path.isfile(place):
        cause = "it is a folder" if os.path.isdir(place) else "there is no such file"
        raise ModelFileError(f"cannot open the model {path}: {cause}")
    damaged = ModelFileError(f"{path} is damaged or is not a model file; `offbeat fit` makes one")
    try:
        with safe_open(place, "numpy") as file:
            metadata = file.metadata() or {}
            version = int(metadata["offbeat"])
            if version > newest:
                raise ModelFileError(
                    f"{path} has format {version}, newer than the {newest} that this "
                    "release reads; upgrade Offbeat"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if version < 1 or metadata["checksum"] != _checksum(metadata["header"], arrays):
            raise damaged
    except OSError as error:
        raise ModelFileError(f"cannot open the model {path}: {error}") from error
    except (SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise damaged from error
    return version, json.loads(metadata["header"]), arrays


def frame_to_array(frame: pl.DataFrame) -> Bytes:
    """A table as Arrow bytes, since safetensors holds no text."""
    # Polars' own writer and reader hang in a forked worker, and so does converting a whole table.
    table = arrow_table(frame, compat_level=pl.CompatLevel.newest())
    sink = pyarrow.BufferOutputStream()
    options = pyarrow.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pyarrow.ipc.new_file(sink, table.schema, options=options) as file:
        file.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def array_to_frame(array: Bytes) -> pl.DataFrame:
    options = pyarrow.ipc.IpcReadOptions(use_threads=False)
    table = pyarrow.ipc.open_file(array.data, options=options).read_all()
    return pl.DataFrame(
        [pl.Series(name, table[name].combine_chunks()) for name in table.column_names]
    )


def section(arrays: Arrays, name: str) -> Arrays:
    """The arrays that `named` put under `name`."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def named(name: str, arrays: Arrays) -> Arrays:
    return {f"{name}/{key}": values for key, values in arrays.items()}


def _checksum(header: str, arrays: Arrays) -> str:
    digest = xxhash.xxh3_128(header.encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype} {values.shape}".encode())
        digest.update(values.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
