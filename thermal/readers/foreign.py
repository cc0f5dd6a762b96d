"""Formats that hold thermograms, and that we do not read: whose each is, and what to export instead."""

import re
from dataclasses import dataclass

from ...support.errors import UnreadableError


@dataclass(frozen=True)
class Foreign:
    name: str
    remedy: str
    suffixes: tuple[str, ...]
    start: bytes | None = None
    """A pattern that its first bytes match."""
    member: str | None = None
    """A file in it, if it is a ZIP archive."""

    @property
    def refusal(self) -> UnreadableError:
        return UnreadableError(f"it is {self.name}, which we do not read. {self.remedy}.")


def _export(program: str) -> str:
    return f"Export its temperatures as CSV or text with {program}"


FORMATS = (
    Foreign("in InfraTec's IRBIS format", _export("IRBIS"), (".irb",), rb"\xffIRB\0"),
    Foreign(
        "in InfiRay's IRG format",
        _export("the software that came with the camera"),
        (".irg",),
        rb"(?:\xca\xac|\xba\xab|\x04\xa0).\0",
    ),
    Foreign("in a format of Fluke's", _export("SmartView"), (".is2", ".is3"), member="Images/Main/IR.data"),
    Foreign("in Testo's BMT format", _export("IRSoft"), (".bmt",)),
    Foreign(
        "in FLIR's AFF, ATS or SFMOV format",
        _export("FLIR's software"),
        (".ats", ".sfmov"),
        rb"AFF\0|FLIR ATS",
    ),
    Foreign("a recording in Optris's RAVI format", _export("PIX Connect"), (".ravi",)),
    Foreign("a MATLAB file of version 7.3", "Save it with save(..., '-v7')", (), rb"MATLAB 7\.3"),
    Foreign("an HDF5 file", "Save its temperatures as .npy or TIFF", (".h5", ".hdf5"), rb"\x89HDF\r\n"),
    Foreign("an OpenDocument file", "Save it as .xlsx or CSV", (".ods",), member="META-INF/manifest.xml"),
    Foreign("a binary Excel workbook", "Save it as .xlsx or CSV", (".xlsb",), member="xl/workbook.bin"),
    Foreign("a HEIF or AVIF picture", "Save it as PNG", (".heic", ".avif"), rb"\0...ftyp(?:hei|mif|avif)"),
    Foreign(
        "a video",
        "Export its frames' temperatures, or save the frames as PNG",
        (),
        rb"\0...ftyp|RIFF....AVI ",
    ),
)
BY_SUFFIX = {suffix: each for each in FORMATS for suffix in each.suffixes}


def refuse_by_start(start: bytes) -> None:
    for each in FORMATS:
        if each.start and re.match(each.start, start, re.DOTALL):
            raise each.refusal


def refuse_by_members(names: list[str]) -> None:
    members = {name.replace("\\", "/") for name in names}
    for each in FORMATS:
        if each.member in members:
            raise each.refusal
