import os
import signal

import dask.dataframe as dd
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster

import fmeasure as fm
from tests.frames import assert_engine_counts, make_columns


@pytest.fixture(scope="module")
def frame():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster,
        Client(cluster),
    ):
        yield dd.from_pandas(pd.DataFrame(make_columns()), npartitions=7)


def test_dask_counts_match_in_memory_counts(frame):
    assert_engine_counts(frame)


def test_count_frame_recovers_from_worker_crash(frame, tmp_path):
    marker_path = tmp_path / "killed"

    def kill_worker_once(partition, partition_info=None):
        if partition_info["number"] == 3 and not marker_path.exists():
            marker_path.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    crashing_frame = frame.map_partitions(kill_worker_once, meta=frame._meta)
    actual = fm.count_frame(crashing_frame, missing="wrong")
    assert marker_path.exists()
    column_values = make_columns()
    assert actual == fm.count(column_values["y"], column_values["p"], missing="wrong")
