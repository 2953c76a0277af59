"""The rows of tracers hold, and are asked for, only the columns that are declared."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import opdf_galpy
from opdf_galpy import Tracers
from opdf_galpy.tracers.schema import COLUMNS

ASKED = re.compile(
    r'\.rows(?:\[|\.get\()("\w+")|("\w+") (?:not )?in [\w.]+\.rows\b'
    r"|\.rows\.keys\(\) [&-] (\{.*?\})"
)


def test_the_source_asks_only_for_declared_columns():
    source = "".join(f.read_text("utf-8") for f in Path(opdf_galpy.__file__).parent.rglob("*.py"))
    asked = set(re.findall(r"\w+", " ".join(map("".join, ASKED.findall(source)))))
    assert {"ra", "position", "weight"} <= asked <= COLUMNS.keys()


@pytest.mark.parametrize(
    ("key", "shape", "error"),
    [("weights", (2,), KeyError), ("weight", (3,), ValueError), ("position", (2,), ValueError)],
)
def test_an_undeclared_column_or_shape_is_refused(key, shape, error):
    pair = Tracers.read("mw-globulars")[:2]
    with pytest.raises(error, match=key):
        replace(pair, rows=pair.rows | {key: np.ones(shape)})
