"""The README and the manual: their examples run, and their lists are whole."""

import inspect
import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest
from manual_files import WRITERS

import opdf_galpy as opdf
from opdf_galpy.cli.main import COMMANDS, build_parser, main

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", *MANUAL]
BLOCK = re.compile(r"^```(\S+).*\n((?s:.*?))^```$", re.MULTILINE)
COMMAND = re.compile(r"\bopdf ((?:fit|mass|phases|batch) .*)$", re.MULTILINE)
GALLERY = ROOT / "docs/plots.md"  # Sphinx runs its cells


def text(path):
    return path.read_text(encoding="utf-8")


def run_command(line):
    words = shlex.split(line.partition(" > ")[0], comments=True)
    found = [sorted(map(str, Path().glob(word))) if "*" in word else [word] for word in words]
    assert main([word for each in found for word in each]) == 0, line


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text(page))], ids=lambda page: page.name
)
def test_the_examples_run_in_order_beside_made_up_files(page, tmp_path, monkeypatch, request):
    """A block of text is saved under the last file name before it."""
    request.addfinalizer(lambda: plt.close("all"))
    monkeypatch.chdir(tmp_path)
    source, names = text(page), {"__name__": "__main__"}
    for name, write in WRITERS.items():
        if name in source:
            write(Path(name))
    for block in BLOCK.finditer(source):
        kind, code = block.groups()
        before = source[: block.start(2)]
        if kind == "python":  # with blank lines above, so that tracebacks give the page's lines
            exec(compile("\n" * before.count("\n") + code, page, "exec"), names)
        elif kind == "sh":
            for line in COMMAND.findall(code.replace("\\\n", " ")):
                run_command(line)
        elif kind == "text":
            for name in re.findall(r"`([\w.]+\.csv)`:\s+```text\s+$", before):
                Path(name).write_text(code, encoding="utf-8")
        else:
            assert kind.startswith("{"), f"no test would run a block marked {kind}"


def test_the_gallery_draws_every_plot():
    cells = "".join(code for kind, code in BLOCK.findall(text(GALLERY)) if kind == "{code-cell}")
    assert set(re.findall(r"\bplots\.(\w+)\(", cells)) == set(opdf.plots.__all__)
    assert "execution_mode: force" in text(GALLERY)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_described(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    option = re.compile(r"--[a-z-]+")
    usage = capsys.readouterr().out.partition("\n\n")[0]
    usage = re.sub(r"--[a-z-]+-(column|unit|where|missing)\b", r"--density-\1", usage)  # all alike
    assert set(option.findall(usage)) <= set(option.findall(text(ROOT / "docs/command_line.md")))


@pytest.mark.parametrize("module", [opdf, opdf.plots, opdf.studies, opdf.studies.mocks])
def test_every_public_name_is_in_the_reference(module):
    names = [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
    prefix = f"{module.__name__}.".removeprefix("opdf_galpy.")
    assert {prefix + name for name in names} <= set(text(ROOT / "docs/api.md").split())


def test_the_readme_lists_every_page():
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in text(PAGES[0])] == []


def test_links_outside_the_manual_lead_to_files():
    sources = {path: text(path) for path in ROOT.glob("*.md")}
    for path in ROOT.glob("tutorials/*.ipynb"):
        cells = nbformat.read(path, as_version=4).cells
        sources[path] = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    for path, source in sources.items():
        for target in re.findall(r"\]\(([\w./-]+)[#)]", source):
            assert (path.parent / target).exists(), f"{path.name} links to {target}"


def test_the_version_is_the_same_everywhere():
    assert f"\nversion: {opdf.__version__}\n" in text(ROOT / "CITATION.cff")
    assert f"\n## {opdf.__version__}\n" in text(ROOT / "CHANGELOG.md")
