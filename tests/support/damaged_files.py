"""A small whole file of every kind that we read, and ways to damage one."""

import imagecodecs
import numpy as np
import tifffile
from flir_files import ENCODINGS, fff, fpf, jpeg, scene
from matrix_files import LAYOUTS, text, workbook
from other_files import compressed, dataset_of, mat, npz, saved, thermogram, tiff, written, xls
from PIL import Image
from pydicom import uid

from palette_audit.thermal.readers import read_frames

LOG_SHAPE = (9, 9)
_EXTREMES = [b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\x40", b"\x40\0"]
_TOKENS = [*(bytes([c]) for c in b'\n\r,;\t ".-+eE#'), b"\n\n", b"nan", b"1e99", b"Frame 2", "°F".encode()]


def binary_files():
    values = scene()
    counts = np.uint16((values + 273.15) * 100)
    picture = Image.fromarray(np.uint8(np.dstack([values * 7, values * 5, values])))
    return {
        **{f"fff {kind}": fff(values, kind, palette=[[n] * 3 for n in range(224)]) for kind in ENCODINGS},
        "FLIR JPEG": jpeg(fff(values, "png")),
        "seq": fff(values) * 3,
        "csq": fff(values, "jpegls") * 3,
        "fpf": fpf(values),
        "npy": written(lambda file: np.save(file, values)),
        "xlsx": workbook(scene(8, 8).tolist()),
        "xls": xls(scene(8, 8).tolist()),
        "npz": npz(T=values),
        "mat": mat(T=values),
        "mat, not compressed": mat(False, visit={"unit": "C", "T": values}),
        "DICOM": saved(thermogram(np.stack([values, values]))),
        "deflated DICOM": saved(thermogram(values), uid.DeflatedExplicitVRLittleEndian),
        "JPEG-LS DICOM": compressed(
            thermogram(values), uid.JPEGLSLossless, [imagecodecs.jpegls_encode(counts)]
        ),
        "JPEG DICOM": compressed(
            dataset_of(np.asarray(picture), "YBR_FULL"), uid.JPEGBaseline8Bit, [written(picture.save, "JPEG")]
        ),
        "ImageJ stack": tiff(np.stack([counts] * 2), imagej=True, truncate=True),
        "TIFF of pages": tiff(np.stack([counts] * 2), compression="zlib"),
        "float TIFF": written(lambda file: tifffile.imwrite(file, np.float32(values))),
        "tiled TIFF": written(lambda file: tifffile.imwrite(file, counts, tile=(16, 16), compression="zlib")),
        "16-bit PNG": imagecodecs.png_encode(counts),
        **{
            kind: written(lambda file, kind=kind: picture.save(file, kind))
            for kind in ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF")
        },
    }


def text_files():
    log = text(np.stack([scene(*LOG_SHAPE).ravel()] * 9), start=lambda n: f"{n},").encode()
    return {name: write(scene(10, 12)) for name, write in LAYOUTS.items()} | {"log": log}


def damage(data, random):
    """With a few bytes changed, lost, added or repeated, mostly near the start, where the sizes are."""
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 8])):
        at = int((len(data) + 1) * random.random() ** random.choice([1, 3]))
        patch = random.choice([random.randbytes(1), random.choice(_EXTREMES), random.choice(_TOKENS)])
        span = slice(at, at + random.choice([1, 30, 1000]))
        match random.randrange(8):
            case 0:
                del data[span]
            case 1:
                data[at:at] = random.choice([patch, data[span]])
            case 2:
                del data[at:]
            case _:
                data[at : at + len(patch)] = patch
    return bytes(data)


def read_all(data):
    """Every frame's pixels, having loaded all that a frame leaves for later."""
    pixels = []
    for frame in read_frames(data, shape=LOG_SHAPE):
        frame.load_palettes()
        picture = frame.picture
        pixels.append(picture if frame.celsius is None else frame.celsius)
    return pixels
