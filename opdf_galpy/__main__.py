"""``python -m opdf_galpy`` is the command ``opdf``."""

import gc
import os
import sys

from .cli.main import main


def run() -> None:
    """Run the command as a process of its own."""
    # Idle OpenBLAS threads wait 2^20 cycles, not 2^28, before they sleep. That saves 0.1 s a core.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    os.environ.setdefault("MPLBACKEND", "agg")  # figures go to files, so no GUI toolkit is loaded
    # A fifth of the time of the imports, and of the exit, goes on searching them for garbage.
    gc.set_threshold(500_000)
    code = main()
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    run()
