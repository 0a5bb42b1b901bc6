import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

SCRIPT = """
import json
from offbeat.spark.cluster import session_on

with session_on("local[1]") as spark:
    heap = spark._jvm.Runtime.getRuntime().maxMemory()
    print(json.dumps(dict(spark.sparkContext.getConf().getAll(), heap=heap)))
"""
THEIRS = {
    "spark.driver.memory": "3g",
    "spark.driver.maxResultSize": "2g",
    "spark.app.name": "nightly",
    "spark.driver.bindAddress": "127.0.0.2",
}


def test_a_local_session_keeps_the_users_settings_but_not_their_address(require, tmp_path):
    require(find_spec("pyspark"), "PySpark")
    require(shutil.which("java"), "Java")
    lines = [f"{name} {value}" for name, value in THEIRS.items()]
    (tmp_path / "spark-defaults.conf").write_text("\n".join([*lines, "# spark.ui.enabled true"]))
    environment = os.environ | {"SPARK_CONF_DIR": str(tmp_path), "OFFBEAT_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, cwd=tmp_path)
    settings = json.loads(printed)
    expected = THEIRS | {"spark.driver.bindAddress": "127.0.0.1", "spark.ui.enabled": "false"}
    assert {name: settings.get(name) for name in expected} == expected
    assert settings["heap"] > 2.5 * 2**30
