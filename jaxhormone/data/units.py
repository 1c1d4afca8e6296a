"""Whether two headers state different units."""

import math
import re

_PREFIXES = {"": 1, "k": 1e3, "d": 0.1, "c": 0.01, "m": 1e-3, "n": 1e-9, "p": 1e-12}
_PREFIXES |= dict.fromkeys(("u", "µ", "μ", "mc", "micro"), 1e-6) | {"kilo": 1e3, "centi": 0.01}
_METRIC = {"g": "g gm gram", "l": "l", "mol": "mol", "iu": "iu u ie", "m": "m metre meter"}
_OTHERS = {
    "pound": "lb pound",
    "ounce": "oz ounce",
    "stone": "st stone",
    "inch": "in inch inches",
    "foot": "ft feet",
    "area": "m2 m²",
    "year": "y yr year",
    "month": "mo mth month",
    "week": "w wk week weekly",
    "day": "d day daily",
}
_UNITS = {
    prefix + word: (kind, size)
    for kind, words in _METRIC.items()
    for word in words.split()
    for prefix, size in _PREFIXES.items()
} | {word: (kind, 1) for kind, words in _OTHERS.items() for word in words.split()}
_PERIOD = "(?:day|week|month|year)s?"
_REMARK = re.compile(rf"\bin |\b{_PERIOD} ?\d+|(?<!/)(?<!per )\b\d+ ?{_PERIOD}")


def _meaning(text: str) -> tuple[list[str], float]:
    """The kinds of unit in it, and the size of the first over the others."""
    # Only its case tells mM from mm.
    text = re.sub(r"\b([pnuµμm])M\b", r"\1mol/L", text).lower().replace("^", "")
    words = re.findall(r"[^\W\d]\w*", _REMARK.sub("", text))
    parts = [x for word in words if (x := _UNITS.get(word) or _UNITS.get(word.removesuffix("s")))]
    sizes = (size ** (-1 if index else 1) for index, (_, size) in enumerate(parts))
    kinds = [kind for kind, _ in parts]
    return kinds[:1] + sorted(kinds[1:]), math.prod(sizes)


def differ(first: str, second: str) -> bool:
    """ng/mL is µg/L, and a remark such as "at start" differs from nothing."""
    (kinds, size), (others, other) = _meaning(first), _meaning(second)
    return bool(kinds and others) and not (kinds == others and math.isclose(size, other))
