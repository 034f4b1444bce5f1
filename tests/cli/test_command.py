"""The command as a process: output files, exit status, terminals, signals and limits."""

import json
import os
import pty
import re
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import fmeasure as fm
from tests.assertions import raises_input_error

COMMAND = [sys.executable, "-m", "fmeasure"]
CSV = "truth,pred\n1,1\n1,0\n0,0\n"
PROGRESS_BAR_GLYPH = "━".encode()


@pytest.fixture(autouse=True)
def _write_predictions(cli):
    cli.write_file("a.csv", CSV)


def run_with_rlimit(resource_id, limit, *arguments):
    def set_limit():
        resource.setrlimit(resource_id, (limit, limit))

    env = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        [*COMMAND, *arguments], preexec_fn=set_limit, capture_output=True, text=True, env=env
    )


def test_fail_under_sets_exit_code(cli):
    report = cli.get_stdout("score a.csv --fail-under 0.6")
    assert "0.667" in report.partition("\n")[0]
    result = cli.run_command("score a.csv --fail-under 0.7")
    assert result.exit_code == 1
    assert result.stdout == report.replace("PASS --fail-under 0.6", "FAIL --fail-under 0.7")
    cli.assert_input_error("score a.csv --fail-under 70", "invalid_option", "--fail-under", "0.7")


def test_output_options_write_files(cli):
    assert cli.get_stdout("score a.csv --output r.json --plot r.PNG --half-width 0.1") == ""
    sample_size_note = json.loads(Path("r.json").read_text())["notes"][-1]
    assert "±0.1" in sample_size_note
    assert re.search(r"\b\d{2,} ", sample_size_note)  # the required row count
    assert Path("r.PNG").read_bytes().startswith(b"\x89PNG")
    assert cli.get_json("explain --tp 1 --fp 0 --fn 1")["f"] == 2 / 3


@pytest.mark.parametrize(
    ("arguments", "fragment"),
    [
        ("a.csv --output ./a.csv", "--output a.csv"),
        ("'*.csv' --save-counts link", "--save-counts link"),
        ("a.csv --output x --save-counts x", "--save-counts x"),
        ("a.csv --output no/x", "--output no/x"),
    ],
    ids=["input_file", "symlink_to_input", "duplicate_output", "missing_directory"],
)
def test_invalid_output_path_is_rejected(cli, arguments, fragment):
    Path("link").symlink_to("a.csv")
    cli.assert_input_error(f"score {arguments}", "invalid_output_path", fragment)
    assert Path("a.csv").read_text() == CSV


def test_write_failure_preserves_existing_output(cli):
    cli.write_file("r.json", "old")
    result = run_with_rlimit(resource.RLIMIT_FSIZE, 500, "score", "a.csv", "--output", "r.json")
    assert result.returncode == 2
    assert re.match(r"error: .*r\.json.* \[write_failed\]\n", result.stderr)
    contents = {path.name: path.read_text() for path in Path().iterdir()}
    assert contents == {"a.csv": CSV, "r.json": "old"}


def test_sigkill_during_write_preserves_existing_output(cli):
    cli.write_file("r.json", "old")
    code = (
        "import os, fmeasure.cli; os.fsync = lambda _: os.kill(os.getpid(), 9); fmeasure.cli.main()"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, "score", "a.csv", "--output", "r.json"],
        env={**os.environ, "TMPDIR": "."},
    )
    assert (result.returncode, Path("r.json").read_text()) == (-9, "old")


def test_size_limits_are_reported_under_memory_limit(cli):
    cli.write_file("line.csv", "x" * 40_000_000)
    cli.write_file("groups.csv", "truth,pred,id\n" + "".join(f"1,1,{i}\n" for i in range(100_001)))
    for arguments, limit_text in [
        (["line.csv"], "16,000,000"),
        (["groups.csv", "--by", "id"], "100,000"),
    ]:
        result = run_with_rlimit(resource.RLIMIT_DATA, 1 << 30, "score", *arguments)
        assert result.returncode == 2
        assert "[limit_exceeded]" in result.stderr
        assert limit_text in result.stderr


def test_confusion_matrix_enforces_label_limit():
    with raises_input_error("limit_exceeded", "30,000"):
        fm.confusion_matrix(range(30_001), range(30_001))


def test_broken_pipe_exits_silently():
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    result = subprocess.run([*COMMAND, "score", "a.csv"], stdout=write_fd, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_truncated_stdout_exits_with_error(unbuffered):
    with Path("out.txt").open("w") as output_file:
        result = subprocess.run(
            [*COMMAND, "score", "a.csv"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
            stdout=output_file,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": unbuffered},
        )
    assert (result.returncode, b"Traceback" in result.stderr) == (2, False)


def test_closed_stdout_exits_with_error():
    result = subprocess.run(
        [*COMMAND, "score", "a.csv"], preexec_fn=lambda: os.close(1), stderr=subprocess.PIPE
    )
    assert (result.returncode, result.stderr[:6]) == (2, b"error:")


def test_fail_under_requires_positive_for_two_string_classes(cli):
    cli.write_file("f.csv", "truth,pred\n" + "ok,ok\n" * 900 + "fraud,ok\n" * 19 + "fraud,fraud\n")
    cli.assert_input_error(
        "score f.csv --fail-under 0.5", "missing_option", "--positive", "--average"
    )
    assert cli.run_command("score f.csv --fail-under 0.5 --positive fraud").exit_code == 1


def start_in_terminal(stdin=None, **env):
    """Start `fmeasure score` on a pseudoterminal, and return the process and the master fd."""
    master_fd, terminal_fd = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "PYTHONIOENCODING": "utf-8", **env}
    command = [*COMMAND, "score", "-" if stdin else "a.csv"]
    process = subprocess.Popen(
        command, stdin=stdin, stdout=terminal_fd, stderr=terminal_fd, env=env
    )
    os.close(terminal_fd)
    return process, master_fd


def read_terminal(master_fd, until=None):
    """Read until the terminal closes, or until the output contains the bytes `until`."""
    output = b""
    with suppress(OSError):  # the terminal has closed
        while not (until and until in output) and (chunk := os.read(master_fd, 4096)):
            output += chunk
    return output


@pytest.mark.parametrize(("no_color", "has_escapes"), [("", True), ("1", False)])
def test_no_color_disables_ansi_escapes(no_color, has_escapes):
    process, master_fd = start_in_terminal(NO_COLOR=no_color)
    assert (b"\x1b[" in read_terminal(master_fd)) == has_escapes
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("signal_number", "exit_code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_long_run_shows_progress_and_cleans_up_on_signal(tmp_path, signal_number, exit_code):
    # The child would inherit an ignored SIGINT.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    process, master_fd = start_in_terminal(subprocess.PIPE, TMPDIR=str(tmp_path))
    signal.signal(signal.SIGINT, previous_handler)
    assert PROGRESS_BAR_GLYPH in read_terminal(master_fd, until=PROGRESS_BAR_GLYPH)
    process.send_signal(signal_number)
    assert b"Traceback" not in read_terminal(master_fd)
    assert process.wait() == exit_code
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    "command", ["", "score", "compare", "slices", "threshold", "explain", "merge"]
)
def test_help_has_examples(cli, command):
    assert "Examples:" in cli.get_stdout(f"{command} --help")
