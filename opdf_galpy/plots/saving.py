"""Writing a figure to a file."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from ..files import PathLike, replacing


def format_of(path: PathLike) -> str:
    """The format of figure that a path's suffix names."""
    if (suffix := Path(path).suffix[1:].lower()) not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot tell the format of {path}: end its name in .png, .pdf or .svg")
    return suffix


def save(figure: Figure | Axes, path: PathLike) -> None:
    """Write a figure, or the one that holds some axes, in the format of the path's suffix.

    If the writing fails, an older file of that name stays whole.

    Parameters
    ----------
    figure : Figure or Axes
        What to write.
    path : path
        The file, such as "halo.pdf".

    Examples
    --------
    >>> opdf.plots.save(opdf.plots.mass_profile(result), "halo.pdf")  # doctest: +SKIP
    """
    whole = figure.get_figure(root=True)
    assert whole is not None
    with replacing(path) as scratch:
        whole.savefig(scratch, format=format_of(path), dpi=200)
