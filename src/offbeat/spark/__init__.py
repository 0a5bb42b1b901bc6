"""Fit, recommend and detect on a log that stays in Spark, with the results of one machine.

The log is shuffled once, into parts that share no user. The local code runs on each part, and
what it finds there adds up.
"""

from importlib.util import find_spec

from offbeat.errors import MissingExtraError

if not all(map(find_spec, ("pyspark", "pandas", "scipy"))):
    raise MissingExtraError(
        "Spark needs PySpark, pandas and SciPy: in a clone, run pip install '.[spark]'"
    )

from offbeat.spark.applying import detect, recommend_all
from offbeat.spark.fitting import fit

__all__ = ["detect", "fit", "recommend_all"]
