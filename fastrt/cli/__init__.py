"""The command line. Nothing heavy is imported until a command runs."""

import gc
import os
import sys
from contextlib import suppress

from fastrt.cli.commands import command
from fastrt.cli.investigate import investigate

command.add_command(investigate)


def main() -> None:
    # Our own threads fill the cores, and starting BLAS's takes longer than scoring a small file.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage; collecting among them costs a tenth of a second.
    gc.set_threshold(200_000)
    try:
        # Click would match patterns such as rt_* against file names.
        command(prog_name="fastrt", windows_expand_args=False)
    except SystemExit as stop:
        if not stop.code:
            gc.freeze()  # Nor need they be collected at exit.
            raise
        # After a failure or Ctrl-C, a plain exit would wait for threads that are still compiling.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(int(stop.code))
