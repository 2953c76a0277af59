"""Which estimator, velocities and cut suit a sample."""

from typing import NamedTuple

import numpy as np

from ..tracers.gaps import missing
from ..tracers.measurements import require_at_rest
from ..tracers.tracers import Tracers
from .formulas import CUTS, ESTIMATORS

# The forms, best first, and the attributes that each needs; the first of these is its radius.
FORMS = {
    ("FIE", "3d"): ("r", "v_r", "v_t"),
    ("RIE", "3d"): ("r", "v_r"),
    ("RIE", "los"): ("r", "v_los_rest"),
    ("LIE", "los"): ("r", "v_los_rest"),
    ("PIE", "los"): ("projected_r", "v_los_rest"),
}
SHARE = 0.5  # a better form is chosen if it keeps this share of the rows that a worse one can use
WORDS = {
    "r": "true radii",
    "projected_r": "projected radii",
    "v_r": "radial velocities",
    "v_t": "tangential velocities",
    "v_los_rest": "line-of-sight velocities",
}


class Form(NamedTuple):
    """An estimator as it applies to one sample."""

    estimator: str
    velocity: str  # "3d" or "los"
    cut: str  # the cut whose factor is used
    selected_in: str  # the radius that the sample was cut in, "r" or "projected_r"
    automatic: bool

    @property
    def needs(self) -> tuple[str, ...]:
        """The attributes that a row must have."""
        return FORMS[self.estimator, self.velocity]


def usable(tracers: Tracers, *needs: str) -> np.ndarray:
    """Say which rows have all of these attributes."""
    return ~missing(tracers.rows, *needs)


def choose(tracers: Tracers, estimator: str | None, velocity: str | None, cut: str | None) -> Form:
    """Pick the best form that the arguments allow, and refuse one that the geometry does not."""
    name = None if estimator is None else str(estimator).upper()
    options = [("estimator", name, ESTIMATORS), ("velocity", velocity, ("3d", "los"))]
    for argument, value, allowed in [*options, ("cut", cut, CUTS)]:
        if value is not None and value not in allowed:
            raise ValueError(f"{argument} must be one of {', '.join(allowed)}, not {value!r}")
    asked = [form for form in FORMS if name in (None, form[0]) and velocity in (None, form[1])]
    if not asked:
        raise ValueError(f"{name} does not work from velocity={velocity!r}: leave one of them out")
    counts = {form: int(usable(tracers, *FORMS[form]).sum()) for form in asked}
    objections = {form: _objection(form, tracers) for form in asked}
    fitting = [form for form in asked if counts[form] and not objections[form]]
    if not fitting:
        reasons = [objections[form] or _lack(form, tracers) for form in asked]
        raise ValueError("; ".join(dict.fromkeys(reasons)))
    most = max(counts[form] for form in fitting)
    best = next(form for form in fitting if counts[form] >= SHARE * most)
    if name is None and best[1] == "los" and tracers.geometry is None and len(fitting) > 1:
        raise ValueError(
            "these tracers do not say where they are seen from: name the estimator, RIE for an "
            "observer inside the host or LIE for one far outside it"
        )
    if best[1] == "3d" and velocity is None and tracers.geometry in ("host", "distant"):
        along = int(usable(tracers, "v_los_rest").sum())
        if counts[best] < SHARE * along:
            raise ValueError(
                f"{best[0]} needs 3D velocities, which only {counts[best]} of the {along} tracers "
                "of this distant host have: use LIE or PIE, or insist with velocity='3d' "
                "(--velocity 3d)"
            )
    if "host" in tracers.record:
        fix = "check the heliocentric velocity in host= (--host), and remove any foreground stars"
        likely = tracers.rows.get("membership", np.ones(len(tracers))) >= 0.5
        require_at_rest(tracers.v_los_rest.value[likely], "v_los_rest", fix)
    selected_in = _selected_in(tracers, best[0], cut)
    own_cut = "3d" if selected_in == "r" else "projected"
    return Form(*best, cut or own_cut, selected_in, name is None)


def _objection(form: tuple[str, str], tracers: Tracers) -> str | None:
    if form[0] in ("LIE", "PIE") and tracers.geometry == "sun":
        return (
            f"{form[0]} is for a distant observer, but these tracers are seen from inside their "
            "host: use RIE with velocity='los' (--velocity los), or give host= (--host) if they "
            "belong to another galaxy"
        )
    if form == ("RIE", "los") and tracers.geometry in ("host", "distant"):
        return (
            "RIE from line-of-sight velocities is for an observer inside the host, but these "
            "tracers are seen from outside: use LIE or PIE"
        )
    return None


def _lack(form: tuple[str, str], tracers: Tracers) -> str:
    absent = [key for key in FORMS[form] if not usable(tracers, key).any()] or FORMS[form]
    unseen = "v_los_rest" in absent and tracers.geometry is None and tracers.position is not None
    hint = " (choose a view with seen_from, or --seen-from)" if unseen else ""
    return f"{form[0]} needs {' and '.join(WORDS[k] for k in absent)}, which no tracer has{hint}"


def _selected_in(tracers: Tracers, estimator: str, cut: str | None) -> str:
    """Return the radius that the sample was cut in; without a cut, the one that most rows have."""
    windows = [("r", tracers.span), ("projected_r", tracers.projected_span)]
    cuts = [key for key, window in windows if window is not None]
    if len(cuts) == 1:
        return cuts[0]
    if cuts and cut is None:
        raise ValueError(
            "the tracers were cut in both true and projected radius, and no factor is exact for "
            "that: say which cut matters more, with cut='3d' or cut='projected' (--cut)"
        )
    has_r = usable(tracers, "r").mean() >= SHARE or estimator != "PIE"
    return "r" if has_r and cut != "projected" else "projected_r"
