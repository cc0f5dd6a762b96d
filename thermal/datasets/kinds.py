"""What a file that is not taken for an image may be: paperwork, a mask, our own output, or an unread image.

Whatever is not known to be one of the first three may hold images, and an audit or a gate fails on it.
"""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
from PIL import Image

from ...support.text import decode
from ..readers.dicom.header import is_dicom
from ..readers.frame import check_size
from ..readers.tables import workbook

OURS = ".palette-audit"
"""An empty file that marks a folder of repaired pictures."""

_DOCUMENT = re.compile(
    r"(readme|licen[cs]e|notice|copying|changelog|makefile|(md5|sha\d+)sums?)"
    r"|.*\.(md|rst|pdf|docx?|odt|rtf|pptx?|html?|jsonl?|xml|xmp|ya?ml|toml|ini|cfg|log|md5|sha\d+|dvc|bib|cff"
    r"|url|lnk|lock|py|pyc|ipynb|r|m|sh|bat|onnx|pt|pth|safetensors)",
    re.IGNORECASE,
)
_MASK_NAME = re.compile(r"(^|/)masks?/|[ _.-]masks/|(^|/)mask([ _.-][^/]*)$|[ _.-]mask\.\w+$", re.IGNORECASE)
_MOST_REGIONS = 16
"""A mask has up to this many values. A thermogram has hundreds."""
_TWO_TONE, _NEAR_WHITE = 0.8, 0.9
"""JPEG and resampling blur a mask's edge, but this share of what is marked stays this near its brightest."""
_FAILED_DOWNLOAD = re.compile(
    r"\s*([<{\0]|version https://git-lfs|/?annex/objects/)"
    r"|.{0,80}\b(not found|forbidden|denied|unauthori[sz]ed|too many requests|bad gateway|error)\b",
    re.IGNORECASE,
)
_START_BYTES = 2**16


def is_document(name: str) -> bool:
    """By its name alone: notes, settings, code and models."""
    return _DOCUMENT.fullmatch(name) is not None


def is_paperwork(path: Path) -> bool:
    """Of a file in which a reader found no image: whether it is notes or a list, and no failed download."""
    start = _start(path)
    if is_dicom(start):
        return True
    if start.startswith(workbook.MAGIC):
        return path.suffix.lower() in (".xlsx", ".npz")
    text = decode(start)
    if not text or _FAILED_DOWNLOAD.match(text):
        return False
    return path.suffix.lower() == ".txt" or len(text.strip().splitlines()) > 1


def is_mask(path: Path, relative: str) -> bool:
    """Named as one, and with a mask's few values: `face_with_mask.png` may well be a thermogram."""
    if not _MASK_NAME.search(relative):
        return False
    try:
        if path.suffix.lower() == ".npy":
            values = np.load(path, mmap_mode="r")
        elif path.suffix.lower() in (".csv", ".txt"):
            values = np.array(re.findall(rb"\d+(?:\.\d+)?", path.read_bytes()), dtype=float)
        else:
            with Image.open(path) as image:
                check_size(image.height, image.width)
                values = np.asarray(image if len(image.getbands()) == 1 else image.convert("L"))
        if len(np.unique(values)) <= _MOST_REGIONS:
            return values.size > 0
        marked = values[values > values.max() / 4]
        return values.dtype == np.uint8 and (marked > _NEAR_WHITE * values.max()).mean() >= _TWO_TONE
    except Exception:  # The decoders' errors share no base class. The reader will say what is wrong.
        return False


def our_outputs(folder: Path, names: Collection[str], searched_by_name: bool) -> Collection[str]:
    """Those of a folder's `names` that one of our commands wrote."""
    repaired = OURS in names and not searched_by_name
    if repaired or ("run.json" in names and b'"archs"' in _start(folder / "run.json")):
        return names
    if "report.json" in names and _start(folder / "images.csv").startswith(b"path,frame,source,verdict"):
        return ("report.json", "report.html", "images.csv", "palettes")
    return ()


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_START_BYTES)
    except OSError:
        return b""
