"""What the lines around a matrix say of it: its unit, its size, or that it holds no temperatures."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ....support.errors import UnreadableError
from ...units import FAHRENHEIT, Unit, known_unit, parse_unit
from ..frame import Frame, Shape, check_size, damaged
from ..pictures import from_numbers

_DEGREES = r"(?:°|\bdeg(?:rees?)?[._]?|\bgrad)\s?"
_SPELLED = rf"{_DEGREES}[CFK]\b|\b(?:celsius|fahrenheit|(?:centi|milli)?kelvin)\b"
# These could as well be a patient's sex or name, so they count only after a word that announces a unit.
_SHORT = r"(?<![\w.,])(?:0[.,]0*[1-9]\d{0,3}\s?K|[cm]?K|C|F)(?![\w./])"
_UNIT_KEY = re.compile(
    r"\W*(?P<of>\w+[ _.]?)??(?:units?|einheit|unité|unità|unidade?s?|eenheid|enhet|jednost?ka|birimi?)\b"
    r"\W*[=:,;\t ](?P<value>.*)",
    re.I,
)
_TEMPERATURE = re.compile(r"(?:temp\w*\W*)?", re.I)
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
# The words of Chinese, Japanese and Korean headers that the patterns above need.
_IN_ENGLISH = {
    "unit": "单位|單位|単位|단위",
    "fahrenheit": "[华華]氏(?:[温溫]?度)?|화씨",
    "celsius": "[摄攝摂]氏(?:[温溫]?度)?|섭씨",
    "kelvin": "开尔文|開爾文|[开開]氏(?:[温溫]?度)?|ケルビン|켈빈",
    "reflected": "反射|반사",
    "ambient": "[环環]境|大?[气氣気][温溫]|大[气氣気]|室[温溫]|周囲|背景|대기",
    "range": "最[高低大小]|范围|範[圍囲]",
    "temperature": "[温溫]度|온도",
}
_OTHER_SCRIPTS = re.compile(r"[\u2e80-\ud7ff]+")
# As those languages' Windows saves them. Rows of one sign and no word tell a decoder nothing.
_CELL_UNITS = {
    sign.encode(code_page): letter
    for sign, letter in (("℃", b"C"), ("°C", b"C"), ("℉", b"F"), ("°F", b"F"))
    for code_page in ("gbk", "cp932", "cp950", "cp949")
    if b"?" not in sign.encode(code_page, "replace")
}
_CELLS_WITH_UNIT = re.compile(
    rb"\d ?(%b)(?:[ \t,;|\"]++-?[\d.,]++ ?\1){3}" % b"|".join(map(re.escape, _CELL_UNITS))
)
_SKIN_IN_FAHRENHEIT = (50, 150)
"""A frame whose warmest value lies between these may be a patient in °F, and would pass for °C."""


@dataclass(frozen=True)
class Header:
    unit: Unit | None
    size: Shape | None
    doubt: str | None
    """Why values with no unit may well be in °F."""

    @classmethod
    def of(cls, remarks: list[str], in_cells: Unit | None, given: Unit | None) -> Self:
        unit = in_cells or stated_unit(remarks, given)
        return cls(unit, _stated_size(remarks), None if unit else _doubt(remarks))

    def frame(self, values: NDArray[np.float32]) -> Frame:
        check_size(*values.shape)
        if self.size and self.size != values.shape:
            raise damaged(f"it has {values.shape} rows and columns, but its header says {self.size}")
        if self.doubt and _SKIN_IN_FAHRENHEIT[0] < np.fmax.reduce(values, None) <= _SKIN_IN_FAHRENHEIT[1]:
            raise UnreadableError(f"{self.doubt}. Give --units F or --units C.")
        return from_numbers(values, self.unit)


def with_plain_units(data: bytes) -> bytes:
    """With a letter for the East Asian sign of a unit, where that follows each number."""
    middle = len(data) // 2
    marked = _CELLS_WITH_UNIT.search(data, max(0, middle - 2**14), middle + 2**14)
    return data.replace(marked[1], _CELL_UNITS[marked[1]]) if marked else data


def stated_unit(remarks: list[str], given: Unit | None) -> Unit | None:
    """The unit that the file states, or else the one given. A file that holds something else is refused."""
    lines = list(map(_normal, remarks))
    for line in lines:
        if held := _UNIT_KEY.match(line) or re.match(r"content\W+(?P<value>.*)", line, re.I):
            _refuse_other_quantity(held["value"], given)
    found = {unit for line in lines for unit in _units_in(line)}
    if len(found) > 1:
        names = " and ".join(sorted(unit.name for unit in found))
        raise UnreadableError(f"its header states two units, {names}. Remove the wrong one.")
    if not found and not given:
        _refuse_unknown_unit(lines)
    return found.pop() if found else given


def _units_in(line: str) -> list[Unit]:
    key = _UNIT_KEY.match(line)
    if (
        key
        and _TEMPERATURE.fullmatch(key["of"] or "")
        and (whole := known_unit(key["value"].strip('"()[] ')))
    ):
        return [whole]
    if _SETTING.search(line):
        return []
    if key:
        words = re.findall(_SPELLED, key["value"], re.I) or re.findall(_SHORT, key["value"], re.I)
    else:
        words = [re.sub(r"^(in |[(\[])", "", w) for w in _STATED.findall(line)] + _ANNOUNCED.findall(line)
    return list(map(parse_unit, words))


def _refuse_unknown_unit(lines: list[str]) -> None:
    for key in filter(None, map(_UNIT_KEY.match, lines)):
        value = key["value"].strip('" ')
        if _TEMPERATURE.fullmatch(key["of"] or "") and not _TEMPERATURE.fullmatch(value):
            raise UnreadableError(
                f"its header gives the unit as {value[:20]!r}, which we do not know. Give it with --units."
            )


def _doubt(remarks: list[str]) -> str | None:
    text = "\n".join(map(_normal, remarks))
    if set(map(parse_unit, re.findall(rf"{_DEGREES}[CF]\b", text, re.I))) == {FAHRENHEIT}:
        return "its header gives settings in °F, but no unit for its values"
    if not text.replace("°C", "").isascii():
        return "its values may be in °F, and its header has words that we cannot read, which may say so"
    return None


def _stated_size(remarks: list[str]) -> Shape | None:
    text = "\n".join(remarks)
    rows, columns = (re.search(rf"^Image{side}=(\d{{1,6}})$", text, re.M) for side in ("Height", "Width"))
    return (int(rows[1]), int(columns[1])) if rows and columns else None


def _normal(line: str) -> str:
    """With ℃ and the look-alikes of the degree sign spelled one way, and the words that matter in English."""
    if line.isascii():
        return line
    line = unicodedata.normalize("NFKC", re.sub("[º˚]", "°", line))
    for english, words in _IN_ENGLISH.items():
        line = re.sub(words, f" {english} ", line)
    return " ".join(_OTHER_SCRIPTS.sub(r" \g<0> ", line).split())


def _refuse_other_quantity(held: str, given: Unit | None) -> None:
    said = f"its header says that it holds {held.strip().lower()[:40]!r}, not temperatures."
    if _NOT_TEMPERATURE.search(held):
        raise UnreadableError(f"{said} Export temperatures; no --units can convert these values.")
    if _COUNTS.search(held) and not (given and given.is_count):
        raise UnreadableError(f"{said} Export temperatures, or give one count's step, as in --units 0.04K.")
