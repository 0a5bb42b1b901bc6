"""Opening a Parquet path in Spark. Only Spark's JVM can look into every file system it reads."""

import json
import re
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import BinaryType, StructType

from offbeat.errors import InputError
from offbeat.io.tables.versioned import refuse_versioned
from offbeat.spark.cluster import cause_of


def read_parquet(spark: SparkSession, path: str) -> DataFrame:
    """The rows of a Parquet file, folder or glob. A UUID is 16 bytes."""
    try:
        try:
            rows = spark.read.parquet(path)
        except (PySparkException, Py4JJavaError) as error:
            if "(UUID)" not in str(error):
                raise
            rows = spark.read.schema(_schema_with_uuids(spark, path)).parquet(path)
    except (PySparkException, Py4JJavaError) as error:
        raise InputError(f"Spark cannot read {path} as Parquet: {cause_of(error)}") from error
    _refuse_versioned(spark, path, rows.inputFiles())
    return rows


def _schema_with_uuids(spark: Any, path: str) -> StructType:
    """Spark infers no schema beside a UUID, but reads one as bytes when it is told to."""
    apache, schema = spark._jvm.org.apache, StructType()
    file = spark.read.schema("unread int").parquet(path).inputFiles()[0]
    footer = apache.parquet.hadoop.ParquetFileReader.readFooter(
        spark._jsc.hadoopConfiguration(), apache.hadoop.fs.Path(unquote(file))
    )
    converter = apache.spark.sql.execution.datasources.parquet.ParquetToSparkSchemaConverter(
        spark._jsparkSession.sessionState().conf()
    )
    for field in footer.getFileMetaData().getSchema().getFields():
        if str(field.getLogicalTypeAnnotation()) == "UUID":
            schema.add(field.getName(), BinaryType())
        else:
            alone = converter.convert(apache.parquet.schema.MessageType("row", [field]))
            schema.add(StructType.fromJson(json.loads(alone.json()))[0])
    return schema


def _refuse_versioned(spark: Any, path: str, files: list[str]) -> None:
    place = spark._jvm.org.apache.hadoop.fs.Path
    system = place(path).getFileSystem(spark._jsc.hadoopConfiguration())

    def holds(folder: str, mark: str) -> bool:
        escaped = re.sub(r"[]\[\\{}*?]", r"\\\g<0>", folder.rstrip("/"))
        try:
            return bool(system.globStatus(place(f"{escaped}/{mark}")))
        except PySparkException, Py4JJavaError:  # a folder above the log's, closed to this user
            return False

    if not system.isFile(place(path)):  # Whoever names one file means that file.
        refuse_versioned((PurePosixPath(unquote(urlsplit(file).path)) for file in files), holds)
