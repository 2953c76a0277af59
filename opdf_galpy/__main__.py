"""``python -m opdf_galpy`` is the command ``opdf``."""

import gc
import sys

from .cli.main import main


def run() -> None:
    """Run the command as a process of its own."""
    # A fifth of the time of the imports, and of the exit, goes on searching them for garbage.
    gc.set_threshold(500_000)
    code = main()
    gc.freeze()
    sys.exit(code)


if __name__ == "__main__":
    run()
