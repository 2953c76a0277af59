"""ln f at nodes, against scipy's B-splines in an isochrone, and its slopes against differences."""

import numpy as np
import pytest
from oracles import Isochrone
from scipy import special
from scipy.interpolate import BSpline, NdBSpline

from opdf_galpy.core import density
from opdf_galpy.core.density import KINETIC, MOMENTUM, SPAN, TURNS, WEIGHT
from opdf_galpy.core.gradients import gradients, mapped, squares
from opdf_galpy.core.mixture import mixed
from opdf_galpy.core.spline import differentiate, evaluate, summed

ISO, STEP = Isochrone(4.3e6, 20.0), 0.005
X = np.arange(0, 7, STEP)  # ln r of the table's rows
LOW, WIDTH, CELLS = 2.0, 0.5, 8  # the knots span 2 to 6 in ln r_c
SOFT = 9.0  # ln L² that every node has at least
SPLINE = np.random.default_rng(0).normal(size=(CELLS + 2, TURNS + 2))


def potential(r):
    return ISO.potential(r) - ISO.potential(0.0)


def circular(r):
    """The energy and ln L² of the circular orbit."""
    return potential(r) + r * ISO.gradient(r) / 2, np.log(r**3 * ISO.gradient(r))


TABLE = np.column_stack([potential(np.exp(X)), *circular(np.exp(X))])


def field(table=TABLE):
    return density.field_of(table, STEP / WIDTH, -LOW / WIDTH, CELLS, SOFT)


def scattered(low, high, n=120):
    """Nodes whose ln r_c is from ``low`` to ``high``, and their places among the knots."""
    rng = np.random.default_rng(1)
    x = rng.uniform(low, high, n)
    energy, momentum = circular(np.exp(x))
    r = np.exp(x - rng.uniform(0, 0.1, n))
    kinetic = energy - potential(r)
    l2 = 2 * kinetic * r * r * 10 ** rng.uniform(-2, 0, n) + np.exp(SOFT)
    nodes = np.column_stack([np.log(r) / STEP, kinetic, np.log(l2), rng.normal(size=n)])
    turn = TURNS * (1 + (np.log(l2) - momentum) / SPAN)
    return nodes.astype(np.float32), (x - LOW) / WIDTH, turn


def value(nodes, spline=SPLINE, table=TABLE, spike=0.0):
    located = density.locate(nodes, field(table))
    return evaluate(located, np.append(spike, spline)).astype(float)


def test_the_value_is_scipys_spline_at_the_circular_radius():
    nodes, along, across = scattered(2, 6)
    expected = NdBSpline((np.arange(-2, CELLS + 3), np.arange(-2, TURNS + 3)), SPLINE, 2)
    found, inside = value(nodes) - nodes[:, WEIGHT], (across > 0) & (across < TURNS)
    places = np.column_stack([along, across])[inside]
    assert found[inside] == pytest.approx(expected(places), abs=2e-3)
    spike = value(nodes, spike=2.0) - value(nodes)
    assert spike == pytest.approx(2 * np.exp(SOFT - nodes[:, MOMENTUM]), abs=1e-6)


@pytest.mark.parametrize(("low", "high", "end"), [(0.5, 2, 0), (6, 6.9, CELLS)])
def test_beyond_its_knots_the_spline_is_straight_but_for_a_bend_at_high_energy(low, high, end):
    nodes, along, _ = scattered(low, high)
    curve = BSpline(np.arange(-2, CELLS + 3), SPLINE[:, 0], 2)
    found = value(nodes, SPLINE[:, :1] + 0 * SPLINE) - nodes[:, WEIGHT]
    bend = density.BEND * (along - CELLS).clip(0) ** 2 / 2
    assert found == pytest.approx(curve(end) + (along - end) * curve(end, 1) - bend, abs=2e-3)


@pytest.mark.parametrize(("row", "column", "step"), [(0, KINETIC, 0.01), (1, MOMENTUM, 0.001)])
def test_the_slopes_with_energy_and_momentum(row, column, step):
    nodes = scattered(2, 5)[0]
    up, down = nodes.copy(), nodes.copy()
    up[:, column] *= 1 + step
    down[:, column] *= 1 - step
    expected = (value(up) - value(down)) / (up - down)[:, column]
    found = differentiate(density.locate(nodes, field()), field(), np.append(0, SPLINE))[row]
    assert found == pytest.approx(expected, rel=0.03, abs=0.02 * np.abs(expected).mean())


def test_the_gradient_row_by_row():
    nodes, rng = scattered(2, 6.5)[0], np.random.default_rng(2)
    weights = rng.random((len(nodes) // 4, 4))
    changes = np.stack([TABLE * rng.normal(size=3) + np.sin(k * X)[:, None] for k in (1, 2)], -1)

    def rows(change):
        moved = SPLINE + change[3:].reshape(SPLINE.shape), TABLE + changes @ change[:2], change[2]
        return np.vecdot(weights, value(nodes, *moved).reshape(weights.shape))

    steps = np.r_[1e-4, 1e-4, np.ones(1 + SPLINE.size)]
    expected = np.transpose([rows(d) - rows(-d) for d in np.diag(steps)]) / (2 * steps)
    located, coefficients = density.locate(nodes, field()), np.append(0, SPLINE)
    found = gradients(located, weights, field(), coefficients, changes)
    assert found[:, 2:] == pytest.approx(expected[:, 2:], abs=1e-5)
    assert found[:, :2] == pytest.approx(expected[:, :2], rel=0.01, abs=0.05)


def test_sums_and_squares_are_those_of_the_nodes_one_by_one():
    nodes, rng = scattered(1.5, 6.5, 1200)[0], np.random.default_rng(3)
    located, coefficients = density.locate(nodes, field()), np.append(0.5, SPLINE)
    values = evaluate(located, coefficients).astype(float).reshape(4, -1)
    log_sums, shares = summed(located.reshape(4, 300, -1), coefficients)
    assert log_sums == pytest.approx(special.logsumexp(values, axis=1), abs=1e-5)
    assert shares == pytest.approx(special.softmax(values, axis=1), rel=1e-5)

    given, weights = (field(), coefficients, TABLE[..., None] * [1, 0.5]), rng.random(1200)
    each = gradients(located, np.ones((1200, 1)), *given)
    rows = gradients(located, weights.reshape(4, -1), *given)
    assert rows == pytest.approx((each * weights[:, None]).reshape(4, 300, -1).sum(1), 1e-4, 1e-3)
    found = squares(located, weights, *given)
    assert found == pytest.approx(each.T * weights @ each, rel=1e-4, abs=1e-4)
    matrix, weights = rng.random((300, 5), np.float32), weights.astype(np.float32).reshape(4, -1)
    terms = np.column_stack([np.ones(1200), each]).reshape(4, 300, -1) * weights[..., None]
    found = mapped(located.reshape(4, 300, -1), weights, *given, matrix)
    assert found == pytest.approx(terms.mT @ matrix, rel=1e-4, abs=1e-3)


def test_a_mixture_is_scipys_and_keeps_a_nan():
    logs = np.random.default_rng(4).normal(0, 300, (3, 50))
    logs[0, :5], logs[1, -1] = -np.inf, np.nan
    total, shares = mixed(logs)
    assert total == pytest.approx(special.logsumexp(logs, axis=0), nan_ok=True)
    assert shares == pytest.approx(special.softmax(logs, axis=0), nan_ok=True)
