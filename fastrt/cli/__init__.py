"""The command line. Nothing heavy is imported until a command runs."""

import os
import sys

from fastrt.cli.commands import command


def main() -> None:
    # Our own threads fill the cores, and starting BLAS's takes longer than scoring a small file.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        command(prog_name="fastrt")
    except SystemExit as stop:
        sys.stderr.flush()
        if stop.code == 130:  # Do not wait for threads that are still compiling or reading.
            os._exit(130)
        raise
