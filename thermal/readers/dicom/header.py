"""Tell a DICOM file, and parse it. Of what it says of the patient, only the id is ever looked at."""

import io
import re
import zlib
from typing import TYPE_CHECKING, BinaryIO

from ..frame import MAX_FILE_BYTES, check_bytes

if TYPE_CHECKING:
    from pydicom import Dataset

START_BYTES = 132
"""A preamble, which may hold anything, and the mark."""

# Old systems leave both out, and begin with one of the first elements of group 2 or 8, and a short length.
_BARE = re.compile(rb"(?:\x02\0[\0-\x02]|\x08\0[\0\x05\x08\x16])\0(?:UL|OB|CS|UI|.\0\0\0)", re.DOTALL)
_FILE_META_GROUP = 2
_NOBODY = re.compile(r"(?:anon(?:ym\w*?)?|unknown|none)?", re.IGNORECASE)


def is_dicom(start: bytes) -> bool:
    return start[128:START_BYTES] == b"DICM" or _BARE.match(start) is not None


def parse(stream: BinaryIO, *, pixels: bool = True) -> Dataset:
    """With a transfer syntax, which a bare file does not state."""
    from pydicom import dcmread, uid

    _check_inflated_size(stream)
    stream.seek(0)
    dataset = dcmread(stream, force=True, stop_before_pixels=not pixels)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def patient_id(stream: BinaryIO) -> str | None:
    """None where there is none, or an anonymiser has given everyone the same word."""
    text = str(parse(stream, pixels=False).get("PatientID") or "").strip()
    return None if _NOBODY.fullmatch(text) else text


def _check_inflated_size(stream: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, however large it gets."""
    from pydicom import filereader, uid

    check_bytes(stream.seek(0, io.SEEK_END))
    stream.seek(0)
    filereader.read_preamble(stream, force=True)
    meta = filereader.read_dataset(
        stream, False, True, stop_when=lambda tag, *_: tag >> 16 != _FILE_META_GROUP
    )
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        check_bytes(len(zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), MAX_FILE_BYTES + 1)))
