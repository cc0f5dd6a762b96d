"""A plug-in for pydicom that decodes lossless JPEG and JPEG-LS, in which archives often keep their images.

pydicom's own would each need another library. The names here are those that it asks of a plug-in.
"""

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import DecodeRunner

DECODER_DEPENDENCIES = dict.fromkeys(
    [uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes], ("imagecodecs",)
)


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode(frame: bytes, runner: DecodeRunner) -> bytes:
    # The decoder of JPEG-LS spins for many seconds on a stream that lacks its end.
    if b"\xff\xd9" not in frame:
        raise ValueError("The frame has no end.")
    coloured = runner.samples_per_pixel > 1
    # Given their buffer, the decoders refuse a frame that declares another size.
    shape = (runner.rows, runner.columns, runner.samples_per_pixel)[: 2 + coloured]
    pixels = np.empty(shape, f"<u{runner.bits_allocated // 8}")
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(frame, out=pixels)
    else:
        as_stored = "RGB" if coloured else None
        pixels = imagecodecs.jpeg8_decode(frame, colorspace=as_stored, outcolorspace=as_stored, out=pixels)
    runner.set_option("planar_configuration", 0)
    return pixels.tobytes()
