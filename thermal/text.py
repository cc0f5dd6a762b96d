"""Bytes to text, for the files that people and spreadsheets write."""

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


def decode(data: bytes) -> str:
    return str(from_bytes(data, steps=1, threshold=1.0, cp_isolation=_ENCODINGS).best() or "")
