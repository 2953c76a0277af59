"""Writing files so that a failure leaves the old one whole."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PathLike = str | os.PathLike[str]
_OTHER_FORMATS = re.compile(
    r"\.(fits?|fts|h5|hdf5?|parq(uet)?|vot|xml|[ct]sv|json|ya?ml|np[yz]|pkl|pickle|html?|tex|xlsx?"
    r"|gz|bz2|xz|zip|png|pdf)"
)


def target_of(path: PathLike) -> Path:
    """Return the full path of a file to write, if its folder exists."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}, which is a folder: name a file in it")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: create the folder {target.parent} first")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces ``path`` if the block succeeds."""
    target = target_of(path)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".opdf-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        scratch.replace(target)


def require_ecsv(path: PathLike) -> None:
    """Refuse, for an ECSV file, a name that promises another format."""
    if _OTHER_FORMATS.fullmatch(suffix := Path(path).suffix.lower()):
        raise ValueError(f"the output is an ECSV table, not {suffix}: end {path} with .ecsv")


def write_ecsv(table: Any, scratch: Path) -> None:
    """Write a table so that every row reads back."""
    table.write(scratch, format="ascii.ecsv")
    # astropy leaves a first cell such as #1 unquoted, and then reads its row as a comment.
    first = table.columns[0]
    if first.dtype.kind == "U" and any(cell.lstrip().startswith("#") for cell in first):
        header, rows = re.split(rb"(?m)^(?!#)", scratch.read_bytes(), maxsplit=1)
        scratch.write_bytes(header + re.sub(rb"(?m)^(#[^ \r\n]*)", rb'"\1"', rows))
