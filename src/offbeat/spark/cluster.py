"""Starting Spark, and moving values and errors between its tasks."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark import RDD, TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from offbeat import errors
from offbeat.parallel import set_threads, threads

_RAISED = re.compile(r"^offbeat\.errors\.(\w+): (.*)$", re.MULTILINE)
_JAVA = "Spark needs Java 17 or later: install it, or point JAVA_HOME at it"
_LOOPBACK = "127.0.0.1"
_DEFAULTS = {
    "spark.app.name": "offbeat",
    "spark.log.level": "OFF",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "0",
    # Else Spark refuses the nanoseconds that pandas writes, and takes a folder `user=007` for 7.
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
}


@contextmanager
def session_on(master: str, **config: str) -> Iterator[SparkSession]:
    """A session of our own, on the user's settings. One on this machine listens to nobody else."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=home and Path(home, "bin")):
        raise errors.MissingExtraError(_JAVA)
    builder, defaults = SparkSession.builder.master(master), _DEFAULTS
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ["SPARK_LOCAL_IP"] = _LOOPBACK
        # Spark takes this only if no setting names the memory.
        os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{1024 + 512 * threads()}m")
        defaults = defaults | {"spark.ui.enabled": "false"}
        config = (
            dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), _LOOPBACK) | config
        )
    theirs = _users_settings()
    unset = {name: value for name, value in defaults.items() if name not in theirs}
    try:
        spark = builder.config(map={**unset, **config}).getOrCreate()
    except (PySparkException, Py4JJavaError) as error:
        cause = cause_of(error) if isinstance(error, Py4JJavaError) else f"check it. {_JAVA}"
        raise errors.SettingsError(f"Spark did not start on {master!r}: {cause}") from None
    try:
        yield spark
    finally:
        spark.stop()


def _users_settings() -> set[str]:
    """The names of the settings that the user gave Spark. It would let ours override them."""
    home = os.environ.get("SPARK_HOME") or str(files("pyspark"))
    file = Path(os.environ.get("SPARK_CONF_DIR") or Path(home, "conf"), "spark-defaults.conf")
    text = file.read_text("latin-1") if os.access(file, os.R_OK) else ""
    arguments = re.findall(r"spark\.[\w.]+", os.environ.get("PYSPARK_SUBMIT_ARGS", ""))
    return {*re.findall(r"(?m)^\s*(spark\.[\w.]+)", text), *arguments}


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise an error of ours as itself, and not inside the stack trace of a failed job."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        if raised := _RAISED.search(str(error)):
            raise getattr(errors, raised[1])(raised[2]) from None
        if "No module named 'offbeat'" in str(error):
            raise errors.MissingExtraError(
                "the executors' Python lacks Offbeat: run pip install '.[spark]' in a clone there, "
                "or point PYSPARK_PYTHON at a Python that has it"
            ) from None
        raise


def cause_of(error: Exception) -> str:
    """The line of a Java stack trace that says what went wrong."""
    java = getattr(error, "java_exception", None)
    text = java.getMessage() if java else str(error)
    coded = re.search(r"\[[A-Z_.]+\] (.*?)( SQLSTATE|$)", text, re.MULTILINE)
    return coded[1] if coded else text.partition("\n")[0]


def keep_to_task_cores() -> None:
    """Leave the executor's other cores to its other tasks."""
    if task := TaskContext.get():
        set_threads(task.cpus())


def to_partitions[Value](numbered: RDD[tuple[int, Value]], tasks: int) -> RDD[Value]:
    """Each value in the partition whose number it comes with."""
    return numbered.partitionBy(tasks, int).values()
