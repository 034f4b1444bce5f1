"""Calls that run a subprocess, and the temporary directory for their files."""

import subprocess
import sys
import tempfile
from pathlib import Path

BIN_DIRECTORY = Path(sys.executable).parent
# A child inherits its parent's peak RSS, so a small process starts the one that is measured.
PEAK_MEMORY_SCRIPT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""

_temp_directory = tempfile.TemporaryDirectory()


def get_temp_path(name):
    """Return the path of `name` in a directory that is deleted when the benchmark exits."""
    return Path(_temp_directory.name, name)


def run_command(*command):
    """Run `command` and return its stdout."""
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


class ProcessCall:
    """A call that runs `command` and returns `parse_output(stdout)`."""

    def __init__(self, *command, parse_output=len):
        self.command = command
        self.parse_output = parse_output

    def __call__(self):
        return self.parse_output(run_command(*self.command))

    def measure_peak_megabytes(self):
        """Run the command again and return its peak resident memory in MiB."""
        return float(run_command(sys.executable, "-c", PEAK_MEMORY_SCRIPT, *self.command))


def make_cli_call(*arguments, parse_output=len):
    """Return a `ProcessCall` of the fmeasure command."""
    return ProcessCall(BIN_DIRECTORY / "fmeasure", *arguments, parse_output=parse_output)
