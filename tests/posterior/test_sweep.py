"""A small share of the random surveys in benchmarks/sweep.py, and the real dwarfs of its kind."""

import os
import runpy
from pathlib import Path

import astropy.units as u
import numpy as np
import pytest

import opdf_galpy as opdf


@pytest.fixture(scope="module")
def sweep():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "environ", dict(os.environ))  # the scripts set the number of threads
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "sweep.py"))


@pytest.mark.parametrize("first", [0, 11])
def test_no_random_survey_gets_a_wild_answer(first, sweep):
    rows = [sweep["trial"](seed) for seed in range(first, first + 11)]
    found = sweep["summary"](rows)
    assert (found["refused"], found["wild"], found["vacuous"], found["rejected"]) == (0, 0, 0, 0)
    assert np.median([abs(row["miss"]) / row["width"] for row in rows]) < 1.3


def test_a_fit_to_the_errors_of_coarse_grids_is_done_again(sweep):
    row = sweep["trial"](80646)  # radial stars with only poor proper motions
    assert abs(row["miss"]) < 0.3 and not (row["wild"] or row["vacuous"] or row["rejected"])


def test_grids_are_refined_where_they_move_f(sweep):
    row = sweep["trial"](104251)  # a radial dwarf with poor proper motions
    assert abs(row["miss"]) < 0.11 and not (row["wild"] or row["rejected"])


@pytest.mark.parametrize("seed", [107301, 107765])
def test_a_dwarf_with_proper_motions_converges(seed, sweep):
    row = sweep["trial"](seed)  # twenty stars with small errors; and one at the very centre
    assert not row["unsure"] and row["in95"]


def test_the_gaia_challenges_cored_dwarf_keeps_its_stars(data):
    columns = {"x": "col1", "y": "col2", "v_los_rest": "col6", "v_los_rest_error": "2 km/s"}
    path = data / "gaia_challenge" / "core_1000_1_err.dat"
    stars = opdf.Tracers.read(path, columns=columns, units={"position": "kpc"})
    result = opdf.fit(stars.with_density("sample"), opdf.GeneralisedNFW())
    r = np.array([0.25, 0.5, 1])
    true = 16e8 * np.pi * (np.log1p(r) - r * (2 + 3 * r) / (2 * (1 + r) ** 2)) * u.Msun
    low, high = result.enclosed_mass_interval(r * u.kpc, 0.954)
    assert np.all((low < true) & (true < high)) and len(result.outliers) < 5


def test_heights_that_only_the_draws_find_are_explored(sweep):
    """This unresolved dwarf's surface first has one in a far corner, which takes all the weight."""
    row = sweep["trial"](113007)
    assert not row["unsure"] and row["width"] < 0.5


@pytest.mark.parametrize("seed", [115173, 115435, 115439])
def test_of_a_populations_rival_peaks_the_one_that_holds_more_counts(seed, sweep):
    """In each, some potentials' climbs end on the peak that holds less."""
    row = sweep["trial"](seed)
    assert not row["unsure"] and row["in68"]
