"""Write FLIR files of a known scene, so that tests need no camera.

The counts come from the camera's physics run forwards, which shares no code with the reader's inverse.
"""

import io
import struct

import imagecodecs
import numpy as np
from PIL import Image

PLANCK = {"r1": 17096.453, "b": 1428.0, "f": 1.0, "o": -5342, "r2": 0.012412}
ATMOSPHERE = (0.006569, 0.01262, -0.002276, -0.00667, 1.9)
SETTINGS = {
    "emissivity": 0.95,
    "distance": 3.0,
    "reflected": 291.15,
    "air": 295.15,
    "window": 299.15,
    "transmission": 0.9,
    "humidity": 0.45,
}
ENCODINGS = ("plain", "png", "png_in_standard_order", "jpegls")
TOLERANCE = 0.01
"""°C. One count is about 0.006."""


def scene(rows=24, columns=32, seed=0):
    """A warm patch off the centre, to two decimals."""
    y, x = np.mgrid[0 : 1 : rows * 1j, 0 : 1 : columns * 1j]
    noise = np.random.default_rng(seed).normal(0, 0.05, x.shape)
    return np.round(23 + x + 11 * np.exp(-((x - 0.6) ** 2 + (y - 0.4) ** 2) * 9) + noise, 2)


def counts_of(celsius):
    def radiation(kelvin):
        return PLANCK["r1"] / (PLANCK["r2"] * (np.exp(PLANCK["b"] / kelvin) - PLANCK["f"])) - PLANCK["o"]

    def through(signal, share, kelvin):
        return share * signal + (1 - share) * radiation(kelvin)

    s, (alpha1, alpha2, beta1, beta2, x) = SETTINGS, ATMOSPHERE
    water = s["humidity"] * np.exp(np.polyval([6.8455e-7, -2.7816e-4, 6.939e-2, 1.5587], s["air"] - 273.15))
    first, second = (
        np.exp(-np.sqrt(s["distance"]) * (a + b * np.sqrt(water)))
        for a, b in ((alpha1, beta1), (alpha2, beta2))
    )
    signal = through(radiation(celsius + 273.15), s["emissivity"], s["reflected"])
    signal = through(signal, x * first + (1 - x) * second, s["air"])
    return np.rint(through(signal, s["transmission"], s["window"])).astype(np.uint16)


def raw_record(counts, order="<", encoding="plain", shape=None):
    rows, columns = shape or counts.shape
    payload = {
        "plain": lambda: counts.astype(f"{order}u2").tobytes(),
        "png": lambda: imagecodecs.png_encode(counts.byteswap() if order == "<" else counts),
        "png_in_standard_order": lambda: imagecodecs.png_encode(counts),
        "jpegls": lambda: imagecodecs.jpegls_encode(counts),
    }[encoding]()
    return struct.pack(f"{order}3H26x", 2, columns, rows) + payload


def camera_record(order="<", **changes):
    values = PLANCK | SETTINGS | changes
    record = bytearray(0x9AC)
    struct.pack_into(f"{order}H", record, 0, 2)
    struct.pack_into(f"{order}6f4xf", record, 0x20, *(values[name] for name in SETTINGS))
    struct.pack_into(f"{order}3f12x5f", record, 0x58, values["r1"], values["b"], values["f"], *ATMOSPHERE)
    struct.pack_into(f"{order}if", record, 0x308, values["o"], values["r2"])
    return bytes(record)


def palette_record(colours, name="Site", order="<"):
    """RGB rows, stored as Y, Cr, Cb in full range."""
    ycbcr = np.asarray(Image.fromarray(np.uint8(colours)[None]).convert("YCbCr"))[0]
    return struct.pack(f"{order}H78x32s", len(colours), name.encode()) + ycbcr[:, [0, 2, 1]].tobytes()


def block(records, order=">"):
    """From record kinds and their bytes. Like a camera's, the directory has an unused entry."""
    directory, offset = b"", 64 + 32 * (len(records) + 1)
    for kind, record in records.items():
        directory += struct.pack(f"{order}2H4I12x", kind, 1, 100, 1, offset, len(record))
        offset += len(record)
    header = b"FFF\0" + struct.pack(f"{order}16x3I32x", 100, 64, len(records) + 1)
    return header + directory + bytes(32) + b"".join(records.values())


def fff(celsius, encoding="plain", order="<", header_order=">", palette=None, **changes):
    records = {0x20: camera_record(order, **changes)}
    if palette is not None:
        records[0x22] = palette_record(palette, order=order)
    return block(records | {1: raw_record(counts_of(celsius), order, encoding)}, header_order)


def jpeg(flir_block, picture=None, part=1000, numbered=True, **options):
    file = io.BytesIO()
    Image.fromarray(np.uint8(scene(48, 64) * 6) if picture is None else picture).save(
        file, "JPEG", quality=95, **options
    )
    parts = [flir_block[at : at + part] for at in range(0, len(flir_block), part)]
    segments = (
        b"\xff\xe1"
        + struct.pack(">H6s2B", len(data) + 10, b"FLIR\0\1", n * numbered, (len(parts) - 1) * numbered)
        + data
        for n, data in enumerate(parts)
    )
    return file.getvalue()[:20] + b"".join(segments) + file.getvalue()[20:]


def fpf(celsius, order="<", kind=0, dtype="f4"):
    rows, columns = celsius.shape
    fields = struct.pack(f"{order}2I4H", 2, 892, kind, {"f4": 2, "f8": 3}[dtype], columns, rows)
    header = b"FPF Public Image Format".ljust(32, b"\0") + fields
    return header.ljust(892, b"\0") + (celsius + 273.15).astype(order + dtype).tobytes()
