"""Our names for a catalogue's columns, and the spellings of names and units that people use."""

import json
import re
import unicodedata
from dataclasses import dataclass
from itertools import product
from typing import Any

import astropy.units as u

from ...tracers.observables import MASYR, POSITION, VELOCITY
from ...units import KMS, KPC, MSUN


@dataclass(frozen=True)
class Field:
    """A quantity that a table can hold."""

    unit: u.UnitBase | None  # None for text
    spellings: str = ""  # as `key_of` gives them; with none, only the exact name counts
    conventional: bool = False  # whether a column with no unit is taken to be in `unit`
    fallback: str = ""  # the spellings that count if none of the others is there
    exact: bool = False  # whether no error is looked for

    @property
    def keys(self) -> list[str]:
        """All its spellings."""
        return f"{self.spellings} {self.fallback}".split()


Fields = dict[str, Field]
ANY = u.def_unit("any")  # the unit of a field that may be in any


def spelt(*parts: str) -> str:
    """Return every way to join one choice from each part: "a|b" and "|c" give "a ac b bc"."""
    return " ".join(map("".join, product(*(part.split("|") for part in parts))))


def _axis(axis: str) -> Fields:
    position = f"{axis} pos{axis} position{axis} relpos{axis} {axis}gc {axis}gal"
    velocity = f"v{axis} vel{axis} velocity{axis} relvel{axis} v{axis}gc v{axis}gal"
    return {axis: Field(KPC, position), f"v_{axis}": Field(KMS, velocity)}


def _offset(own: str, angle: str) -> Field:
    keys = [own, spelt("d|o|delta|offset", angle), spelt(angle, "off|offset")]
    return Field(u.deg, " ".join(keys), exact=True)


_DISTANCE = """distance dist d dsun rsun dhel dhelio rhelio disthelio heliodist distsun distadop
    heliocentricdistance logd logdist logdistance"""
_PM_RA = """pmracosdec pmra pmracosde pmrastar pmalpha mualpha mualphastar mualphacosdelta mura
    muracosdec propermotionra"""
_CORRELATION = """pmcorrelation pmrapmdeccorr pmrapmdecor rhopmrade pmlpmbcorr mulmubcorr pmcorr
    corrpm rhopm corr"""
_RADIAL = """radialvelocity vlos rv vr hrv rvel vrad radvel vhel vhelio vh vlossystemic vsys rvhelio
    vloshelio vhelioavg dr2radialvelocity rvdr2 heliocentricvelocity lineofsightvelocity vobs cz
    heliocentricradialvelocity losvelocity rvzradvel rvvalue elodiervfinal rvadop"""
_NAME = """name designation objectname starname mainid object cluster galaxy star id sourceid key
    starid objectid objid targetid apogeeid specobjid rownames"""
_MEMBERSHIP = """membership pmember pmemb pmem pmembership membershipprobability membershipprob
    memberprob membprob memprob probmember probmemb probmem ismember member memb"""
_MAGNITUDE = """magnitude mag apparentmagnitude apparentmagnitudev apparent appmag photgmean gmag
    vmag rmag imag hmag kmag magg magv magr magi g0"""
_DEC = "dec de decl deicrs decicrs dej2000 decj2000 de2000 dec2000 declination deltaj2000 delta"
_RA = "ra raicrs raj2000 ra2000 rightascension alphaj2000 alpha targetra"
FIELDS = {
    "ra": Field(u.deg, _RA, True, exact=True),
    "dec": Field(u.deg, f"{_DEC} targetdec", True, exact=True),
    "l": Field(u.deg, "l glon gall lgal lii galacticlongitude", True, exact=True),
    "b": Field(u.deg, "b glat galb bgal bii galacticlatitude", True, exact=True),
    "xi": _offset("xi dracosdec", "ra|alpha"),
    "eta": _offset("eta", "dec|de|delta"),
    "distance": Field(KPC, _DISTANCE),
    "distance_modulus": Field(u.mag, "distancemodulus distmod dmod dm modulus mm0", True),
    "parallax": Field(u.mas, "parallax plx plxvalue", True),
    "pm_ra_cosdec": Field(MASYR, _PM_RA, True),
    "pm_dec": Field(MASYR, "pmdec pmde pmdelta mudelta mudec mude propermotiondec", True),
    "pm_l_cosb": Field(MASYR, "pmlcosb pml pmglon mul mulcosb", True),
    "pm_b": Field(MASYR, "pmb pmglat mub", True),
    "pm_correlation": Field(u.one, _CORRELATION, True, exact=True),
    "radial_velocity": Field(KMS, _RADIAL, True),
    "redshift": Field(u.one, "redshift zspec specz zhelio zhel zobs rvzredshift z", True),
    **_axis("x"),
    **_axis("y"),
    **_axis("z"),
    "r": Field(KPC, "r radius rgc rgal r3d"),
    "v_r": Field(KMS, "vr vrad"),
    "v_t": Field(KMS, "vt vtan tangentialvelocity"),
    "projected_r": Field(KPC, "projectedr rproj r2d projectedradius"),
    "v_los_rest": Field(KMS, "vlosrest", True),
    **dict.fromkeys(["v_sky_r", "v_sky_t"], Field(KMS, conventional=True)),
    "sin2_phi": Field(u.one, "sin2phi", True, exact=True),
    "name": Field(None, _NAME),
    "membership": Field(u.one, _MEMBERSHIP, True, exact=True),
    "magnitude": Field(u.mag, _MAGNITUDE, True),
    "feh": Field(ANY, spelt("feh|metallicity|mh", "|cat|spec|mean|adop"), True),
    "variable": Field(u.one, "variable var isvariable varflag flagvar rvvar", True, exact=True),
    "weight": Field(u.one, conventional=True, exact=True),
    "group": Field(None),
    "quality": Field(None),  # only ever passed over: `where=` selects by a flag
    **dict.fromkeys(["r_min", "r_max", "distance_min", "distance_max"], Field(KPC, exact=True)),
}
_RADII = spelt("|log", "r|rad|radius|rmid|rmean|rbin|sma")
_DENSITY = spelt("|log|ln", "surfacedensity|numberdensity|density|surfdens|intensity")
BRIGHTNESS = spelt("mu|sb|surfacebrightness", "|u|b|v|r|i|g|z|j|h|k|ks")
PROFILE = FIELDS | {
    "projected_r": Field(KPC, FIELDS["projected_r"].spellings, False, _RADII, exact=True),
    "surface_density": Field(ANY, f"{_DENSITY} {BRIGHTNESS}", True, spelt("|log|ln", "sigma")),
}
CURVE = {
    "r": Field(KPC, f"{_RADII} rgc rgal", exact=True),
    "v_c": Field(KMS, "vc vcirc circularvelocity", True, "vrot vobs rotationvelocity v velocity"),
    "completeness": Field(u.one, "completeness", True, exact=True),
    "density": Field(ANY, spelt("|log|ln", "density|numberdensity|rho|nu|n"), True),
    "enclosed_mass": Field(MSUN, spelt("|log", "enclosedmass|menc"), exact=True),
    "name": FIELDS["name"],
}
# In a table of one quantity, its error need not be named after it.
LONE_STEMS = {"v_c": ["v", ""], "surface_density": [""], "density": [""]}
# Surveys that name an error after something other than its value: APOGEE and SIMBAD.
ERROR_STEMS = {"vhelioavg": "v", "rvzradvel": "rvz", "rvvalue": "rvz"}
ON_THE_SKY = ("projected_r", "x", "y", "half_light_radius")  # lengths that may be given as angles
LIMITS = ("r_min", "r_max", "distance_min", "distance_max")
# Keys of `units=` that stand for several names.
FAMILIES = {
    "position": (*POSITION, "r", "projected_r", "xi", "eta"),
    "velocity": (*VELOCITY, "v_r", "v_t", "v_los_rest", "radial_velocity"),
}
KNOWN_KEYS = {key for field in (*CURVE.values(), *PROFILE.values()) for key in field.keys}
NOTES = "notes on reading"  # the key in a table's meta

_PER = r"[_/ .]?(?:per[_ ]?)?"
_POWER = r"(?:[\^*{(]*-?1[})]?)?"
_UNITS = [
    (re.compile(pattern, re.IGNORECASE), unit)
    for pattern, unit in [
        (rf"km{_PER}s(?:ec)?{_POWER}", KMS),
        (rf"m(?:[_/ .]|_?per_?)s{_POWER}", u.m / u.s),
        (rf"mas{_PER}(?:yr|year|y|a){_POWER}", MASYR),
        (rf"(?:uas|μas|muas){_PER}(?:yr|year){_POWER}", u.uas / u.yr),
        (rf"arcsec{_PER}(?:yr|year){_POWER}", u.arcsec / u.yr),
        (rf"kpc{_PER}myr{_POWER}", KPC / u.Myr),
        ("kpc|kiloparsecs?", KPC),
        ("mpc|megaparsecs?", u.Mpc),
        ("pc|parsecs?", u.pc),
        ("ly|lyr", u.lyr),
        ("deg|degrees?|°|d:?m:?s", u.deg),
        ("hours?|hrs?|hourangle|h:?m:?s", u.hourangle),
        ("radians?", u.rad),
        ("arcmin(?:utes?)?", u.arcmin),
        ("arcsec(?:onds?)?", u.arcsec),
        ("mas", u.mas),
        (rf"mag{_PER}(?:sq\.? ?arcsec|arcsec[\^*{{(]*-?2[}})]?)", u.mag / u.arcsec**2),
        ("mag", u.mag),
        ("%|pct|per ?cent", u.percent),
        ("msun|msol|solmass", MSUN),
    ]
]
_BRACKETED = re.compile(r"[\[(]([^\[\]()]*)[\])]")
_FRAME = r"J?2000(?:\.0)?|ICRS"  # which stands where a unit would
# A label loses its frame, and a logarithm of any spelling becomes "log name [unit]".
_REWRITTEN = [
    (rf" ?[\[(](?:{_FRAME})[\])]", ""),
    (r"(?i:log_?10(?!\d))|^lg(?=[A-Z (])", "log"),
    (r"(?i)^(log|ln) ?\((\w+) ?/ ?(.+)\)$", r"\1 \2 [\3]"),
    (r"(?i)^(?:log)?(.+?)(?:[ _]log| ?[\[(]log[\])])$", r"log \1"),
    (r"(?i)^(?:log)?(.+?) ?[\[(]log[ (]+(.+?)\)?[\])]$", r"log \1 [\2]"),
]
_LETTERS = ["mu", "alpha", "delta", "parallax", "sigma", "xi", "eta"]
_GREEK = dict(zip(map(ord, "μαδπσξη"), _LETTERS, strict=True))


def internal_unit(name: str) -> Any:
    """Return the unit in which the field ``name``, or its error, is held."""
    return FIELDS[name.removesuffix("_error")].unit


def unit_of(text: Any) -> Any:
    """Return the unit that ``text`` spells, None if blank, or else an ``UnrecognizedUnit``."""
    if isinstance(text, u.UnrecognizedUnit):
        text = text.name
    if not isinstance(text, str):
        return None if text is None or text == u.one else u.Unit(text)
    inner = _BRACKETED.search(text)
    if inner and text.startswith(("log(", "dex(")) and is_unit(inner[1]):
        return u.dex(unit_of(inner[1]))
    bare = (inner[1] if inner else text).strip("\"' ")
    if not bare.strip("-") or re.fullmatch(_FRAME, bare):
        return None
    bare = re.sub(r"^(?:stars?|N|counts?|#)(?=[/ ])", "1", bare)
    for pattern, unit in _UNITS:
        if pattern.fullmatch(bare):
            return unit
    return u.Unit(bare, parse_strict="silent")


def is_unit(text: str) -> bool:
    """Say whether ``text`` spells a unit."""
    # Simulators mark lengths as comoving or physical, and divide by h. (6) numbers a column.
    unit = unit_of(re.sub(r"(?i)\b[cp](?=[km]pc)|(?<=\w)/h\b|^\d+$", "", text))
    return unit is not None and not isinstance(unit, u.UnrecognizedUnit)


def key_of(text: str) -> str:
    """Return a name without letter case or punctuation; a sign at its end becomes a word."""
    text = text.strip().lower().translate(_GREEK)
    text = re.sub(r"\+$", "plus", re.sub(r"-$", "minus", text))
    return re.sub(r"[\W_]", "", text)


def split_label(label: str) -> tuple[str, Any]:
    """Return a column's name without the unit in it, and that unit or None.

    >>> split_label("Dist [kpc]"), split_label("vlos_km_s_err")
    (('Dist', Unit("kpc")), ('vlos_err', Unit("km / s")))
    """
    label = re.sub(r" #\d+$", "", unicodedata.normalize("NFKC", label).replace("−", "-").strip())
    for form, plain in _REWRITTEN:
        label = re.sub(form, plain, label)
    for found in _BRACKETED.finditer(label):
        if found.start() and is_unit(found[1]):
            return (label[: found.start()].rstrip("_ ") + label[found.end() :]), unit_of(found[1])
    for pattern, unit in _UNITS:
        word = re.search(rf"(?<=.)[_ ,/.]+(?:in[_ ])?(?:{pattern.pattern})(?=$|[_ ])", label, re.I)
        if word:
            return label[: word.start()] + label[word.end() :], unit
    joined = re.fullmatch(r"(.+?)(kpc|mpc|kms|masyr|deg|arcmin|_rad|%)", label, re.IGNORECASE)
    if joined and key_of(joined[1]) in KNOWN_KEYS:
        return joined[1], unit_of(joined[2].lower().lstrip("_"))
    return label, None


def is_name(label: str, fields: Fields = FIELDS) -> bool:
    """Say whether the column with this label holds names, which must stay text."""
    key = key_of(label)
    return key == "host" or any(key in each.keys for each in fields.values() if each.unit is None)


def argument(keyword: str, values: dict[str, Any]) -> str:
    """Show ``columns=`` or ``units=`` as it is typed in Python and on the command line."""
    pairs = (f"{name}={'' if value is None else value}" for name, value in values.items())
    quoted = (pair if re.fullmatch(r"[\w=/.,-]+", pair) else f"'{pair}'" for pair in pairs)
    python = json.dumps(values, ensure_ascii=False).replace(": null", ": None")
    option = keyword.removesuffix("s")
    return f"{keyword}={python} ({' '.join(f'--{option} {pair}' for pair in quoted)})"
