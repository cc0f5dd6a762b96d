"""The frames of a DICOM file: temperatures where it says how to get them, and otherwise its picture."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, repeat

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.decoders.base import Decoder, get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import as_pixel_options

from ....support.errors import PaletteAuditError, UnreadableError, UnrelatedFileError
from ...units import CELSIUS, FAHRENHEIT, KELVIN, Unit, known_unit
from .. import pictures
from ..frame import Frame, Given, check_bytes, check_size, damaged, each_frame
from . import header, lossless

_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_UCUM = {"Cel": CELSIUS, "K": KELVIN, "[degF]": FAHRENHEIT}
_OTHER_MODALITIES = frozenset(
    [
        "CR",
        "CT",
        "DX",
        "IO",
        "MG",
        "MR",
        "NM",
        "OCT",
        "OPT",
        "PT",
        "PX",
        "RF",
        "RTDOSE",
        "RTIMAGE",
        "SEG",
        "US",
        "XA",
    ]
)
"""Their grey values are no temperatures, unless the file says so."""
_NO_UNIT_STATED = ("", "US", "TEMP", "TEMPERATURE")
"""Types of rescale. US is the standard's word for unspecified."""
_BY_PILLOW = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEG2000Lossless, uid.JPEG2000)


def read_dicom(data: bytes, given: Given) -> Iterator[Frame]:
    with _without_quoting():
        dataset = header.parse(io.BytesIO(data))
        _check_has_image(dataset)
        loaders, count = _pixel_loaders(dataset)

    def frame(number: int, load: Callable[[], np.ndarray]) -> Frame:
        with _without_quoting():
            return _frame(dataset, number, load(), given.units)

    return each_frame((partial(frame, *each) for each in zip(range(count), loaders, strict=False)), count)


@contextmanager
def _without_quoting() -> Generator[None]:
    """pydicom's errors quote the file's bytes, and in a damaged file those may be the patient's name."""
    try:
        yield
    except PaletteAuditError, MemoryError, ImportError:
        raise
    except Exception:
        raise damaged("it is a DICOM file that is damaged or cut short") from None


def _check_has_image(dataset: Dataset) -> None:
    if any(name in dataset for name in _PIXEL_DATA):
        check_size(dataset.Rows, dataset.Columns)
        check_bytes(dataset.Rows * dataset.Columns * dataset.SamplesPerPixel * dataset.BitsAllocated // 8)
        return
    kind = uid.UID(dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID") or "")
    if kind.type != "SOP Class" or "Image" in kind.name or "Rows" in dataset:
        raise damaged("it is a DICOM file that ends before its pixels")
    raise UnrelatedFileError(f"it is a DICOM file with no image ({kind.name}). Give the study's images.")


def _pixel_loaders(dataset: Dataset) -> tuple[Iterator[Callable[[], np.ndarray]], int]:
    """Each frame is decoded apart, so that a bad one costs only itself."""
    syntax, options = dataset.file_meta.TransferSyntaxUID, as_pixel_options(dataset)
    decoder, count = _decoder(syntax), max(1, int(options["number_of_frames"]))
    options["pixel_keyword"] = keyword = next(name for name in _PIXEL_DATA if name in dataset)
    if not syntax.is_encapsulated:
        options["pixel_vr"] = dataset[keyword].VR
        decode = partial(decoder.as_array, dataset[keyword].value, validate=False, **options)
        return (lambda n=n: decode(index=n)[0] for n in range(count)), count
    offsets = options.pop("extended_offsets", None)
    frames = generate_frames(dataset.PixelData, number_of_frames=count, extended_offsets=offsets)

    def decode_frame(frame: bytes) -> np.ndarray:
        if syntax in _BY_PILLOW:
            _check_declared(frame, dataset)
        return decoder.as_array(encapsulate([frame]), **{**options, "number_of_frames": 1})[0]

    return (partial(decode_frame, frame) for frame in chain(_up_to_damage(frames), repeat(b""))), count


def _up_to_damage(frames: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from frames
    except Exception:
        return  # Each frame that is missing is then reported.


@cache
def _decoder(syntax: uid.UID) -> Decoder:
    if lossless.is_available(syntax):
        decoder = Decoder(syntax)  # One of our own, so that the host's pydicom stays as it is.
        decoder.add_plugin("imagecodecs", (lossless.__name__, lossless.decode.__name__))
        return decoder
    if syntax.is_transfer_syntax and (not syntax.is_encapsulated or syntax in (*_BY_PILLOW, uid.RLELossless)):
        return get_decoder(syntax)
    raise _not_decoded(syntax.name if syntax.is_transfer_syntax else "an unknown transfer syntax")


def _not_decoded(compression: str) -> UnreadableError:
    return UnreadableError(
        f"its pixels are in {compression}, which we do not decode. Export it uncompressed."
    )


def _check_declared(frame: bytes, dataset: Dataset) -> None:
    """A compressed frame states a size of its own, which the decoder would allocate."""
    if dataset.file_meta.TransferSyntaxUID == uid.JPEGExtended12Bit and dataset.BitsStored > 8:
        raise _not_decoded("JPEG of 12 bits")
    if Image.open(io.BytesIO(frame), formats=("JPEG", "JPEG2000")).size != (dataset.Columns, dataset.Rows):
        raise damaged("its pixels are not of the size that it declares")


def _frame(dataset: Dataset, number: int, stored: np.ndarray, units: Unit | None) -> Frame:
    if stored.ndim == 3:
        return _picture(stored, dataset.BitsStored)
    valid = _not_padding(dataset, stored)
    mappings = _of_frame(dataset, number, "RealWorldValueMappingSequence")
    if temperatures := [(mapping, unit) for mapping in mappings if (unit := _mapped_unit(mapping))]:
        return pictures.from_numbers(_mapped(stored, temperatures), CELSIUS, valid)
    rescale = (_of_frame(dataset, number, "PixelValueTransformationSequence") or [dataset])[0]
    kind = str(rescale.get("RescaleType") or "")
    if unit := _UCUM.get(kind) or known_unit(kind):
        return pictures.from_numbers(apply_modality_lut(stored, rescale).astype(float), unit, valid)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, dataset)
        return _picture(colours[..., :3], 8 if colours.max() < 256 else 16)
    if (modality := dataset.get("Modality")) in _OTHER_MODALITIES:
        raise UnreadableError(f"it is a DICOM image of modality {modality}, not a thermogram. Leave it out.")
    if units is None and (mappings or kind.upper() not in _NO_UNIT_STATED):
        raise UnreadableError("its unit is not one of temperature that we know. Give it with --units.")
    values = _mapped(stored, [(mappings[0], CELSIUS)]) if mappings else apply_modality_lut(stored, rescale)
    if not np.array_equal(values, stored):
        return pictures.from_numbers(values.astype(float), units, valid)
    return _grey(dataset, stored, units, valid)


def _picture(colours: np.ndarray, bits: int) -> Frame:
    return pictures.from_rgb(np.ascontiguousarray(colours >> max(0, bits - 8), np.uint8))


def _grey(dataset: Dataset, stored: np.ndarray, units: Unit | None, valid: pictures.Mask | None) -> Frame:
    """Values that nothing rescales follow the rules of any other file of one channel."""
    if stored.dtype == np.uint8:
        frame = pictures.from_rgb(np.dstack([stored] * 3))
    else:
        frame = pictures.from_numbers(stored, units, valid)
    if frame.picture is not None and dataset.PhotometricInterpretation == "MONOCHROME1":
        return pictures.from_rgb(255 - frame.picture)  # Its lowest value is shown white.
    return frame


def _of_frame(dataset: Dataset, number: int, sequence: str) -> list[Dataset]:
    """The items of a sequence that may stand with one frame, with all frames, or at the top of the file."""
    own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[number : number + 1]
    places = (*own, *(dataset.get("SharedFunctionalGroupsSequence") or []), dataset)
    return next((list(items) for place in places if (items := place.get(sequence))), [])


def _mapped_unit(mapping: Dataset) -> Unit | None:
    for code in mapping.get("MeasurementUnitsCodeSequence") or []:
        value = str(code.get("CodeValue"))
        return _UCUM.get(value) or known_unit(value) or known_unit(str(code.get("CodeMeaning")))
    return None


def _mapped(stored: np.ndarray, mappings: list[tuple[Dataset, Unit]]) -> np.ndarray:
    """°C. Each mapping covers a range of stored values, and a value in none is no reading."""
    celsius = np.full(stored.shape, np.nan)
    for mapping, unit in mappings:
        first = mapping.get("RealWorldValueFirstValueMapped", -np.inf)
        covered = (stored >= first) & (stored <= mapping.get("RealWorldValueLastValueMapped", np.inf))
        if "RealWorldValueLUTData" in mapping:
            values = np.array(mapping.RealWorldValueLUTData)[stored[covered].astype(int) - first]
        else:
            values = stored[covered] * float(mapping.RealWorldValueSlope) + mapping.RealWorldValueIntercept
        celsius[covered] = values * unit.scale + unit.offset
    return celsius


def _not_padding(dataset: Dataset, stored: np.ndarray) -> pictures.Mask | None:
    if (padding := dataset.get("PixelPaddingValue")) is None:
        return None
    low, high = sorted([padding, dataset.get("PixelPaddingRangeLimit", padding)])
    return (stored < low) | (stored > high)
