"""Progress bars that appear only when the work turns out to be slow."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

DELAY = 3.0  # seconds of work before a bar shows


def progress(items: Iterable[Any] | None, label: str, total: int | None = None) -> tqdm:
    """Wrap ``items`` in a bar, or with None return one to ``update`` by hand.

    The environment variable ``TQDM_DISABLE=1`` hides every bar.
    """
    return tqdm(items, desc=label, total=total, delay=DELAY, mininterval=1, leave=False)
