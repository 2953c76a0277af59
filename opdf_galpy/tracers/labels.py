"""Labels, such as metallicity, and what else is said of the stars of a sample."""

from typing import Any

import numpy as np

from ..core import Array
from .naming import refuse
from .rows import Rows, without

MOST_LABELS, MOST_POPULATIONS = 6, 3


def labelled(
    rows: Rows, record: dict[str, Any], labels: dict[str, tuple[Array, Array]], populations: Any
) -> dict[str, Any]:
    """Return the rows and the record of `Tracers`, with these values and errors as their labels.

    With no number of ``populations`` they serve only against the foreground of a distant host.
    """
    rows, record = without(rows, "labels", "labels_error"), without(record, "labels", "populations")
    if not labels:
        return {"rows": rows, "record": record}
    if len(labels) > MOST_LABELS or populations not in (None, *range(1, MOST_POPULATIONS + 1)):
        raise ValueError(
            f"give at most {MOST_LABELS} labels, and from 1 to {MOST_POPULATIONS} populations"
        )
    for name, (value, error) in labels.items():
        fault = f"the label {name} is infinite, or has an error under zero, for {{rows}}"
        refuse(rows, np.isinf(value + error) | (error < 0), f"{fault}: make those gaps, as NaN")
    rows["labels"], rows["labels_error"] = np.stack(list(labels.values()), axis=-1)
    record |= {"labels": list(labels)} | ({"populations": populations} if populations else {})
    return {"rows": rows, "record": record}
