"""The default fit beside mici's No-U-Turn sampler, run on the whole log posterior.

    python benchmarks/oracle.py SEED [SEED ...] [--draws 1500]

The seeds are those of sweep.py. The chain moves in the model's parameters and all the others, with
nothing integrated out, on finer grids that follow it. Its evidence is by bridge sampling. Shifts
are those of the fit's 16, 50 and 84% quantiles from the chain's, in the chain's errors.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from trials import header, line

# isort: split
import mici
import numpy as np
import sweep
from scipy import optimize, special, stats

import opdf_galpy as opdf
from opdf_galpy.posterior.climb import Joint
from opdf_galpy.posterior.evidence import log_normalisation
from opdf_galpy.posterior.likelihood import Grids

SHARES = [0.16, 0.5, 0.84]


class Target:
    """The log posterior, in coordinates that the fit makes nearly round.

    The other parameters are offsets from where the fit expects their peak. That map has a constant
    Jacobian however wrong the fit is, so it changes only how fast the chain mixes.
    """

    def __init__(self, fit):
        self.fit, self.size, space = fit, len(fit.ideal.centre), fit.space
        self.finer = [(point.likelihood.refined(), point.own) for point, _ in fit.points]
        logits = special.logit((fit.ideal.x - space.low) / (space.high - space.low))
        self.middle, self.root = (
            logits.mean(axis=0),
            np.linalg.cholesky(np.atleast_2d(np.cov(logits.T))),
        )
        (_, root), self.response = fit.points[0], fit.marginal.responses[0]
        self.frame = np.linalg.inv(root).T
        self.rest = np.array([p.owns[0] - self.response @ p.log_mass for p in fit.marginal.peaks])
        self.log_jacobian = np.log(self.root.diagonal()).sum() - np.log(root.diagonal()).sum()

    def points(self, z):
        logits, space = self.middle + z[..., : self.size] @ self.root.T, self.fit.space
        return logits, space.low + (space.high - space.low) * special.expit(logits)

    def __call__(self, z):
        """The gradient and the value of minus the log posterior."""
        fit, size = self.fit, self.size
        logits, x = self.points(z[:size] + 1e-5 * np.eye(size + 1, size, -1))
        log_mass = fit.potentials.log_mass(x)
        expected = log_mass @ self.response.T + fit.surface.interpolated(self.rest, log_mass)
        with np.errstate(all="ignore"):
            # The gradient leaves out that these move, which costs the chain time and no accuracy.
            grids = [Grids(each, fit.potentials.mass(x[0]), own) for each, own in self.finer]
            joint = Joint(
                fit.potentials, grids, np.r_[logits[0], expected[0] + self.frame @ z[size:]]
            )
            model, own = np.split(joint.gradient, [size])
        more = expected @ own + (resolved := fit.log_resolved(log_mass))
        slope = np.r_[model @ self.root + (more[1:] - more[0]) / 1e-5, own @ self.frame]
        value = joint.value + resolved[0] + self.log_jacobian
        return (-slope, -value) if np.isfinite(value + slope.sum()) else (z, 1e12)


def bridged(target, chain, rng):
    """ln of the integral of the target, by a bridge to a Gaussian like half of the chain."""
    fitted, kept = np.array_split(chain, 2)
    weight = len(fitted) / (len(fitted) + 4 * chain.shape[1])
    covariance = weight * np.cov(fitted.T) + (1 - weight) * np.diag(fitted.var(axis=0))
    proposal = stats.multivariate_normal(fitted.mean(axis=0), covariance)
    drawn = proposal.rvs(len(kept), random_state=rng)
    own, other = (
        -np.array([target(z)[1] for z in each]) - proposal.logpdf(each) for each in (kept, drawn)
    )
    return optimize.brentq(
        lambda level: special.expit(other - level).sum() - special.expit(level - own).sum(),
        own.min() - 50,
        own.max() + 50,
    )


def compared(draws, seed):
    tracers, model, _, radius, labels, options = sweep.case(seed)
    result, rng = opdf.fit(tracers, model, scatter=0, **options), np.random.default_rng(seed)
    fit = result.objective.solution.fit
    target = Target(fit)
    traces = mici.sample_hmc_chains(
        150,
        draws,
        [np.zeros(target.size + len(target.frame))],
        lambda z: target(z)[1],
        grad_neg_log_dens=target,
        seed=rng,
        sampler_kwargs={"max_tree_depth": 5},
        display_progress=False,
    ).traces
    chain = np.array(traces["pos"][0])
    mass = fit.space.model.mass_function(radius * np.array([0.25, 1]))

    def numbers(x):
        return np.column_stack([np.log(mass(fit.space.values(x))), x[:, -1]])

    ours, theirs = numbers(fit.ideal.x), numbers(target.points(chain)[1])
    ends = np.quantile(theirs, SHARES, axis=0)
    shifts = (np.quantile(ours, SHARES, axis=0) - ends) / ((ends[2] - ends[0]) / 2)
    batches = theirs[: draws // 15 * 15].reshape(15, -1, 3).mean(axis=1)
    noise = (batches.std(axis=0, ddof=1) / theirs.std(axis=0)).max() * 1.4 / np.sqrt(15)
    evidence = bridged(target, chain, rng) - log_normalisation(fit)
    cells = [" ".join(f"{shift:+.2f}" for shift in column) for column in shifts.T]
    return [
        seed,
        labels["data"],
        labels["N"],
        *cells,
        f"{noise:.2f}",
        f"{result.log_evidence - evidence:+.2f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="+", type=int)
    parser.add_argument("--draws", type=int, default=1500)
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    header(
        ["seed", "data", "N", "M(<r/4)", "M(<r)", "last parameter", "chain's noise", "ln evidence"]
    )
    with ProcessPoolExecutor(arguments.workers) as pool:
        for cells in pool.map(partial(compared, arguments.draws), arguments.seeds):
            line(cells)
