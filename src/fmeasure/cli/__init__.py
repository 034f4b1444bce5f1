"""The `fmeasure` command. It parses options, calls the library and writes what comes back."""

import gc
import sys

from fmeasure.cli.commands import app
from fmeasure.kernels.jit import Kernel


class _PandasImportBlocker:
    """Keeps PyArrow from importing pandas, which would double the time of a small run."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The fmeasure command runs without pandas.", name=name)


def main() -> None:
    """Run the command."""
    gc.set_threshold(1_000_000)  # rows hold no cycles, and scanning them can take half of a run
    Kernel.expects_repeated_calls = False
    sys.meta_path.insert(0, _PandasImportBlocker())
    app(prog_name="fmeasure", windows_expand_args=False)  # a pattern in quotes names shards
