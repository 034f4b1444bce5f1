"""Imports, threads, workers and Numba's cache."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

import fmeasure as fm
from tests.oracles import generate_predictions

FIRST_LARGE_CALL = """
import fmeasure, numpy
labels = (numpy.arange(7_000_000) % 5).astype("i1")
fmeasure.f1_score(labels, labels, average="macro")
"""
# The second large call loads Numba and compiles the kernel.
TWO_LARGE_CALLS = FIRST_LARGE_CALL + 'print(fmeasure.f1_score(labels, labels, average="macro"))'


def start_python(code, **env):
    return subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, env={**os.environ, **env}
    )


def run_python(code, **env):
    return start_python(code, **env).communicate()[0]


def get_loaded_modules(code):
    return set(run_python(f"{code}\nimport sys; print(*sys.modules)").split())


def test_small_call_imports_only_numpy():
    modules = get_loaded_modules("import fmeasure; str(fmeasure.evaluate([0, 1, 2], [0, 1, 1]))")
    assert "numpy" in modules
    assert not modules & {"numba", "scipy", "pyarrow", "narwhals", "click", "rich", "matplotlib"}


def test_score_command_does_not_import_numba(cli):
    cli.write_file(
        "a.csv", "truth,pred\n" + "".join(f"{i % 300},{i % 299}\n" for i in range(200_000))
    )
    modules = get_loaded_modules(
        "import sys, fmeasure.cli; sys.argv[1:] = ['score', 'a.csv']; sys.exit = print\n"
        "fmeasure.cli.main()"
    )
    assert "pyarrow" in modules
    assert not modules & {"numba", "scipy", "pandas"}


def compute_weighted_f1(_task_index=None):
    rng = np.random.default_rng(0)
    return fm.f1_score(
        *generate_predictions(rng, 1_100_000, 9),
        average="macro",
        sample_weight=rng.random(1_100_000),
    )


def test_result_is_independent_of_threads_and_cpu_count(monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(compute_weighted_f1, range(4)))
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    assert results == {compute_weighted_f1()}


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_worker_processes_match_parent(start_method):
    expected = compute_weighted_f1()
    with get_context(start_method).Pool(2) as pool:
        assert pool.map_async(compute_weighted_f1, range(2)).get(120) == [expected] * 2


def test_concurrent_compilation_populates_reusable_cache(tmp_path):
    def get_cache_mtimes():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}

    processes = [start_python(TWO_LARGE_CALLS, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == ["1.0\n"] * 2
    mtimes = get_cache_mtimes()
    assert run_python(TWO_LARGE_CALLS, NUMBA_CACHE_DIR=str(tmp_path)) == "1.0\n"
    assert get_cache_mtimes() == mtimes != {}


def test_first_large_call_does_not_import_numba():
    assert "numba" not in get_loaded_modules(FIRST_LARGE_CALL)


@pytest.fixture(scope="module")
def populated_cache_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("numba_cache")
    assert run_python(TWO_LARGE_CALLS, NUMBA_CACHE_DIR=str(directory)) == "1.0\n"
    return directory


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_corrupted_cache_triggers_recompilation(tmp_path, populated_cache_directory, pattern):
    shutil.copytree(populated_cache_directory, tmp_path, dirs_exist_ok=True)
    next(tmp_path.rglob(pattern)).write_bytes(b"\x80damaged")
    assert run_python(TWO_LARGE_CALLS, NUMBA_CACHE_DIR=str(tmp_path)) == "1.0\n"


def test_kernels_compile_without_writable_cache(tmp_path):
    package = tmp_path / "fmeasure"
    shutil.copytree(Path(fm.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    cache_path = package / "kernels" / "__pycache__"
    cache_path.touch()  # unlike permissions, a file at the directory's path also blocks root
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(cache_path))
    assert run_python(TWO_LARGE_CALLS, PYTHONPATH=str(tmp_path), **env) == "1.0\n"
    assert not list(tmp_path.rglob("*.nbi"))
