"""Tables as text."""

from collections.abc import Sequence

from astropy.table import QTable, Table


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows of cells as lines, in columns that are flush left and two spaces apart."""
    table = Table(rows=[[f"{cell} " for cell in row] for row in rows])
    return [line.rstrip() for line in table.pformat(show_name=False, align="<")]


def rounded(table: QTable) -> QTable:
    """Make a table print its numbers to four digits."""
    for column in table.itercols():
        if column.dtype.kind == "f":
            column.info.format = ".4g"
    return table
