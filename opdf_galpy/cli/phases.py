"""Test whether tracers are in a steady state, in a fitted, a given or a snapshot's potential."""

import argparse
import json
import textwrap
from typing import Any

from .. import plots
from .method import fit_options
from .model import add_model_arguments, build_model
from .source import add_source_arguments, load_tracers, show_reading

TITLES = {
    "r": "radius (kpc), each bin its own window",
    "energy": "energy (km2/s2)",
    "angular_momentum": "angular momentum (kpc km/s)",
}
MODEL_OPTIONS = ("baryons", "mass", "concentration", "inner_slope", "edge", "point_mass", "stars")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of ``opdf phases``."""
    add_source_arguments(parser)
    add_model_arguments(parser)
    add = parser.add_argument_group("the test").add_argument
    add(
        "--potential",
        metavar="FILE",
        help="a result from 'opdf fit --output', or the word 'particles' for the snapshot's own "
        "mass profile (default: the model, fitted for whatever is not fixed)",
    )
    add("--phase-bins", type=int, metavar="N", help="of r, E and L (default: about N^1/3)")
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the tests as JSON, in kpc and km/s")
    add("--plot", metavar="FILE", help="save the sheet of diagnostic plots")
    add("--output", metavar="FILE", help="store each tracer's phase and orbit as ECSV")


def run(args: argparse.Namespace) -> None:
    """Test the phases, and print the tests."""
    from ..estimators.phases import phase_test
    from ..studies.diagnostics import phase_profile
    from ..tracers.sightlines import is_exact

    tracers = load_tracers(args)
    potential, origin = _potential(args, tracers)
    errors, bins = not args.no_errors, args.phase_bins
    profiles = {by: phase_profile(tracers, potential, by, bins, errors=errors) for by in TITLES}
    record = {
        "potential": potential.meta | {"origin": origin},
        "parameters": {name: float(v.value) for name, v in potential.parameters.items()},
        "source": tracers.meta,
        "window": profiles["r"].meta["window"].value.tolist(),
        "tracers": int(profiles["r"]["count"].sum()),
        "left_out": profiles["r"].meta["left_out"],
        **phase_test(tracers, potential, errors=errors)._asdict(),
    }
    if args.json:
        columns = {by: {k: t[k].value.tolist() for k in t.colnames} for by, t in profiles.items()}
        print(json.dumps(record | {"profiles": columns}, indent=2))
    else:
        show_reading(tracers, args)
        print(_text(record, profiles, noisy=errors and not is_exact(tracers.rows)))
    if args.output:
        _write(tracers, potential, record, args.output)
    if args.plot:
        title, clumps = _heading(record), not args.no_clumps
        figure = plots.phase_sheet(
            tracers, potential, bins=bins, title=title, errors=errors, clumps=clumps
        )
        plots.save(figure, args.plot)


def _potential(args: argparse.Namespace, tracers: Any) -> tuple[Any, str]:
    """A model with nothing free, and where it came from."""
    from ..inference.fitting import fit
    from ..inference.result import FitResult
    from ..tracers.record import redshift_of

    if args.potential is None:
        if args.redshift is None:
            args.redshift = redshift_of(tracers.meta)
        args.cosmology = args.cosmology or tracers.meta.get("cosmology")
        model = build_model(args)
        if not model.free_names:
            return model, "given"
        return fit(tracers, model, **fit_options(args)).best_model, "fitted"
    given = any(getattr(args, name) is not None for name in MODEL_OPTIONS)
    if given or args.halo != "nfw" or args.mass_concentration or args.stellar_mass:
        raise ValueError("--potential is the whole potential: leave out the model's options")
    if args.potential == "particles":
        return _from_particles(args, tracers), "measured"
    return FitResult.read(args.potential).best_model, "stored"


def _from_particles(args: argparse.Namespace, tracers: Any) -> Any:
    from ..potentials.models.template import Template
    from ..readers.snapshot.opening import is_snapshot

    if not is_snapshot(args.source):
        raise ValueError(f"--potential particles needs a snapshot, not {args.source}")
    whole = {"particles": ["all"], "window": [0.0, 1.5 * tracers.r.max().value]}
    cuts = ["subsample", "sample", "unique", "exclude", "projected_window", "completeness"]
    everything = load_tracers(argparse.Namespace(**vars(args) | dict.fromkeys(cuts) | whole))
    if everything.masses is None:
        raise ValueError(
            f"{args.source} gives no masses with a unit: add --unit mass=Msun, with the right "
            "unit, and if need be --column mass=DATASET"
        )
    return Template.from_particles(everything.r, everything.masses, amplitude=1, scale=1)


def _heading(record: dict[str, Any]) -> str:
    potential, (low, high) = record["potential"], record["window"]
    values = ", ".join(
        f"{name} {value:.3g}{' Msun' * name.endswith('mass')}"
        for name, value in record["parameters"].items()
    )
    details = "" if potential["origin"] == "measured" or not values else f" ({values})"
    return (
        f"{record['tracers']:,} tracers in {round(low, 6):.4g}-{high:.4g} kpc, in the "
        f"{potential['origin']} potential: {potential['description']}{details}"
    )


def _text(record: dict[str, Any], profiles: dict[str, Any], noisy: bool) -> str:
    from ..display import aligned
    from ..inference.notes import left_out_notes

    def tests(row: Any) -> list[str]:
        return [
            f"{row['mean_phase']:+.2f}",
            f"{row['anderson_darling']:.2f}",
            f"{row['p_value']:.2g}",
        ]

    rows = [["by", "from", "to", "tracers", "mean phase", "Anderson-Darling", "p"]]
    rows.append(["all", "", "", f"{record['tracers']:,}", *tests(record)])
    for by, table in profiles.items():
        for index, row in enumerate(table):
            ends = (f"{round(row[end].value, 6):.6g}" for end in ("low", "high"))
            rows.append([TITLES[by] * (index == 0), *ends, f"{row['count']:,}", *tests(row)])
    lines = [textwrap.fill(_heading(record), 88), "", *aligned(rows)]
    notes = ["In a steady state a mean phase is 0 ± 1. Positive means too deep a potential."]
    if noisy:
        notes.append(
            "Measurement errors are allowed for, by drawing each tracer's true orbit. That makes "
            "the tests lenient where the errors are large."
        )
    if record["potential"]["origin"] == "fitted":
        notes.append("The potential was fitted to these tracers, so the p of all is too high.")
    notes += left_out_notes(record["left_out"])
    return "\n".join([*lines, "", *(textwrap.fill(note, 88) for note in notes)])


def _write(tracers: Any, potential: Any, record: dict[str, Any], path: str) -> None:
    from ..estimators.phases import phases
    from ..files import replacing, write_ecsv

    table = phases(tracers, potential)
    table.add_columns([tracers.names, tracers.r], indexes=[0, 0], names=["name", "r"])
    table.meta |= {key: record[key] for key in ("potential", "parameters", "source")}
    with replacing(path) as scratch:
        write_ecsv(table, scratch)
