"""The command ``opdf``. Each subcommand imports what it needs when it runs, so help is quick."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from .. import __version__
from ..files import require_ecsv, target_of
from . import batch, fit, mass, phases

COMMANDS = {"fit": fit, "mass": mass, "phases": phases, "batch": batch}
INPUTS = ("source", "completeness", "density", "alpha", "potential", "rotation_curve", "stars")
TABLES, FIGURES = ("output", "memberships"), ("plot", "scan_plot")


def build_parser() -> argparse.ArgumentParser:
    """The parser of the whole command."""
    parser = argparse.ArgumentParser(
        prog="opdf",
        description="Weigh a dark matter halo from its tracers.",
        epilog="To start: opdf fit mw-globulars",
    )
    parser.add_argument("--version", action="version", version=f"opdf_galpy {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    return parser


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse, before any work, a file that cannot be written or that the command also uses."""
    given = {name: path for name, path in vars(args).items() if path}
    used = {Path(given[name]).expanduser().resolve() for name in INPUTS if name in given}
    for name in filter(given.get, TABLES + FIGURES):
        if (target := target_of(given[name])) in used:
            raise ValueError(
                f"--{name.replace('_', '-')} would replace {given[name]}, which the command also "
                "uses: choose another name"
            )
        used.add(target)
        if name in TABLES:
            require_ecsv(given[name])
        else:
            from ..plots.saving import format_of

            format_of(given[name])


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code: 2 for input that it cannot use."""
    args = build_parser().parse_args(argv)
    try:
        _check_outputs(args)
        COMMANDS[args.command].run(args)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        sys.stdout = None
        return 0
    except (ValueError, OSError, TypeError, KeyError, ImportError) as error:
        message = error.args[0] if isinstance(error, KeyError) else error
        print(f"opdf {args.command}: {message}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
