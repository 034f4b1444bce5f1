import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from fmeasure.cli.commands import app
from fmeasure.kernels.jit import Kernel

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=80)
settings.load_profile("seeded")


class CommandRunner:
    """Run the fmeasure command in-process. `arguments` is a string in shell syntax."""

    def write_file(self, name, content):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def run_command(self, arguments, **options):
        return CliRunner().invoke(app, shlex.split(arguments), catch_exceptions=False, **options)

    def get_stdout(self, arguments, **options):
        result = self.run_command(arguments, **options)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def get_json(self, arguments, **options):
        return json.loads(self.get_stdout(f"{arguments} --format json", **options))

    def list_candidates(self, arguments):
        """Return the arguments of each command that the error lists."""
        result = self.run_command(arguments)
        assert result.exit_code == 2, result.stdout
        lines = (line.strip() for line in result.stderr.splitlines())
        return [line.removeprefix("fmeasure ") for line in lines if line.startswith("fmeasure ")]

    def score_candidates(self, arguments):
        """Return the headline of each command that the error lists."""
        return [
            self.get_json(line)["headline"]["value"] for line in self.list_candidates(arguments)
        ]

    def assert_input_error(self, arguments, code, *fragments):
        """Assert exit status 2, empty stdout, the error code, and each fragment in stderr."""
        result = self.run_command(arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert result.stderr.partition("\n")[0].endswith(f"[{code}]"), result.stderr
        message = result.stderr.replace(f"[{code}]", "", 1)  # fragments must not match the code
        for fragment in fragments:
            assert fragment in message


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Return a `CommandRunner`, with an empty temporary directory as the working directory."""
    monkeypatch.chdir(tmp_path)
    return CommandRunner()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["NumPy", "Numba"])
def kernel_backend(request, monkeypatch):
    """Force the compiled kernels, or their NumPy fallbacks, regardless of the input size."""
    use_numba = request.param == "Numba"
    monkeypatch.setattr(Kernel, "should_compile", lambda *_, **__: use_numba)
    monkeypatch.setattr(
        Kernel, "select_implementation", lambda self, _: self if use_numba else self.function
    )
