"""What the lines around a matrix say of it: its unit, its size, or that it holds no temperatures."""

import re
import unicodedata

from ....support.errors import UnreadableError
from ...units import FAHRENHEIT, Unit, parse_unit

_DEGREES = r"(?:°|\bdeg(?:rees?)?[._]?|\bgrad)\s?"
_SPELLED = rf"{_DEGREES}[CFK]\b|\b(?:celsius|fahrenheit|(?:centi|milli)?kelvin)\b"
# These could as well be a patient's sex or name, so they count only after a word that announces a unit.
_SHORT = r"(?<![\w.,])(?:0[.,]0*[1-9]\d{0,3}\s?K|[cm]?K|C|F)(?![\w./])"
_UNIT_KEY = re.compile(r"\W*(?:\w+[ _.]?)?(?:units?|einheit|unité|unità|unidade?s?)\b\W*[=:,;\t ](.*)", re.I)
_ANNOUNCED = re.compile(rf"(?:\btemp\w*|\bvalues|\bdata|^T)\W*(?:in\s)?({_SHORT})(?:\W*$|[)\]])", re.I)
_STATED = re.compile(
    rf"(?:{_DEGREES}[CFK]\b|\b(?:celsius|fahrenheit)\b|(?:^|\bin |[(\[])(?:centi|milli)?kelvin\b(?! \w))",
    re.I,
)
# "Reflected temperature (°C)" and "Oral: 98.6 °F" describe something else than the matrix.
_SETTING = re.compile(
    r"\b(?:refl|atm|ambi|air\b|room|optic|window|background|m(?:in|ax)(?:imum)?\b|range)"
    r"|\d\W{0,2}(?:°|deg)|(?:[)\]]|°[CFK])[\s=:,;\"]+-?\d",
    re.I,
)
_COUNTS = re.compile(r"\bcounts?\b|\bDL\b|\braw\b|\bAD[CU]\b|digital", re.I)
_NOT_TEMPERATURE = re.compile(r"signal|radian|amplitude|phase|differen|W/", re.I)


def stated_unit(remarks: list[str], given: Unit | None) -> Unit | None:
    """The unit that the file states, or else the one given. A file that holds something else is refused."""
    found: set[Unit] = set()
    for line in map(_normal, remarks):
        key = _UNIT_KEY.match(line)
        if held := key or re.match(r"content\W+(.*)", line, re.I):
            _refuse_other_quantity(held[1], given)
        if _SETTING.search(line):
            continue
        if key:
            words = re.findall(_SPELLED, key[1], re.I) or re.findall(_SHORT, key[1], re.I)
        else:
            words = [re.sub(r"^(in |[(\[])", "", w) for w in _STATED.findall(line)] + _ANNOUNCED.findall(line)
        found.update(map(parse_unit, words))
    if len(found) > 1:
        names = " and ".join(sorted(unit.name for unit in found))
        raise UnreadableError(f"its header states two units, {names}. Remove the wrong one.")
    return found.pop() if found else given


def hints_at_fahrenheit(remarks: list[str]) -> bool:
    """Whether the settings that it lists are in °F, as its values then may be."""
    words = re.findall(rf"{_DEGREES}[CF]\b", _normal("\n".join(remarks)), re.I)
    return set(map(parse_unit, words)) == {FAHRENHEIT}


def stated_size(remarks: list[str]) -> tuple[int, int] | None:
    """Rows and columns, where the header gives them."""
    text = "\n".join(remarks)
    rows, columns = (re.search(rf"^Image{side}=(\d{{1,6}})$", text, re.M) for side in ("Height", "Width"))
    return (int(rows[1]), int(columns[1])) if rows and columns else None


def _normal(text: str) -> str:
    """With ℃ and the look-alikes of the degree sign spelled one way."""
    return unicodedata.normalize("NFKC", re.sub("[º˚]", "°", text))


def _refuse_other_quantity(held: str, given: Unit | None) -> None:
    said = f"its header says that it holds {held.strip().lower()[:40]!r}, not temperatures."
    if _NOT_TEMPERATURE.search(held):
        raise UnreadableError(f"{said} Export temperatures; no --units can convert these values.")
    if _COUNTS.search(held) and not (given and given.is_count):
        raise UnreadableError(f"{said} Export temperatures, or give --units as kelvin a count, as in 0.04K.")
