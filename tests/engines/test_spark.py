import sys

from pyspark.sql import SparkSession

from tests.frames import assert_engine_counts, make_columns


def test_spark_counts_match_in_memory_counts(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "3",
    }
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
        column_values = make_columns()
        rows = list(zip(*column_values.values(), strict=True))
        assert_engine_counts(spark.createDataFrame(rows, list(column_values)).repartition(4))
