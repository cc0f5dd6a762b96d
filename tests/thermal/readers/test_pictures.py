import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from flir_files import scene
from other_files import tiff
from PIL import ExifTags, Image, ImageOps

from palette_audit.support.errors import UnreadableError
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.readers import read, read_frames
from palette_audit.thermal.units import parse_unit

SCENE = scene(48, 64)
LEVELS = np.uint8((SCENE - SCENE.min()) / np.ptp(SCENE) * 255)
TABLE = np.uint8(get_palette("inferno").table)
RGB = TABLE[LEVELS]
PICTURE = Image.fromarray(RGB)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def exif(**tags):
    data = Image.Exif()
    data.update({ExifTags.Base[name]: value for name, value in tags.items()})
    return data


def indexed():
    image = Image.fromarray(LEVELS)
    image.putpalette(TABLE.tobytes())
    return image


def with_segment(data, marker, content):
    return data[:20] + bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content + data[20:]


LOSSLESS = {
    **{kind: saved(PICTURE, kind) for kind in ("PNG", "BMP", "TIFF")},
    **{f"indexed {kind}": saved(indexed(), kind) for kind in ("PNG", "BMP", "TIFF", "GIF")},
    "WebP": saved(PICTURE, "WEBP", lossless=True),
    "opaque alpha": saved(PICTURE.convert("RGBA"), "PNG"),
    "CMYK TIFF": saved(PICTURE.convert("CMYK"), "TIFF", compression="tiff_lzw"),
    "48-bit PNG": imagecodecs.png_encode(RGB * np.uint16(257)),
    "48-bit TIFF": tiff(RGB * np.uint16(257), photometric="rgb"),
    "array": RGB,
    "Pillow": PICTURE,
}


@pytest.mark.parametrize("kind", LOSSLESS)
def test_every_kind_gives_the_same_colours(kind):
    (frame,) = read_frames(LOSSLESS[kind])
    assert np.array_equal(frame.picture, RGB)
    assert (frame.celsius, frame.index, frame.notes) == (None, None, ())


@pytest.mark.parametrize(("mode", "options"), [("RGB", {}), ("RGB", {"progressive": True}), ("CMYK", {})])
def test_jpeg(mode, options):
    data = saved(PICTURE.convert(mode), "JPEG", quality=98, subsampling=0, **options)
    assert np.abs(read(data).picture - RGB.astype(int)).mean() < 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_and_temperatures_are_turned_upright(orientation):
    tagged = exif(Orientation=orientation)
    upright = np.asarray(
        ImageOps.exif_transpose(Image.open(io.BytesIO(saved(Image.fromarray(LEVELS), "PNG", exif=tagged))))
    )
    assert np.array_equal(read(saved(PICTURE, "PNG", exif=tagged)).picture, TABLE[upright])
    assert np.array_equal(read(saved(PICTURE, "TIFF", exif=tagged)).picture, TABLE[upright])
    assert read(saved(PICTURE, "JPEG", exif=tagged)).shape == upright.shape
    file = io.BytesIO()
    tifffile.imwrite(file, np.float32(LEVELS / 8), extratags=[(274, "H", 1, orientation)])
    assert np.array_equal(read(file.getvalue()).celsius, upright / 8)


def test_what_is_transparent_is_black():
    subject = LEVELS > 100
    cut_out = Image.fromarray(np.dstack([RGB, np.uint8(subject * 255)]))
    assert np.array_equal(read(saved(cut_out, "PNG")).picture, RGB * subject[..., None])


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("units", [None, parse_unit("F")])
def test_16_bit_grey_is_scaled_not_clipped(kind, units):
    picture = read(saved(Image.fromarray(LEVELS * np.uint16(256)), kind), units).picture
    assert np.abs(picture - LEVELS[..., None].astype(int)).max() <= 1


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_16_bit_temperatures_keep_every_bit(kind):
    counts = np.uint16(np.rint((SCENE + 273.15) * 100))
    np.testing.assert_allclose(read(saved(Image.fromarray(counts), kind)).celsius, SCENE, atol=1e-3)


def test_the_pages_of_a_tiff_are_frames():
    frames = list(read_frames(saved(PICTURE, "TIFF", save_all=True, append_images=[ImageOps.flip(PICTURE)])))
    assert [frame.index for frame in frames] == [0, 1]
    assert np.array_equal([frame.picture for frame in frames], [RGB, RGB[::-1]])


def test_an_animation_is_refused():
    with pytest.raises(UnreadableError, match="animation"):
        read(saved(PICTURE, "GIF", save_all=True, append_images=[ImageOps.flip(PICTURE)]))


UNDECODED = {
    "DJI": with_segment(saved(PICTURE, "JPEG", exif=exif(Make="DJI")), 0xE3, bytes(999)) + bytes(7),
    "InfiRay": with_segment(saved(PICTURE, "JPEG"), 0xE2, b"\0\2\1\0IJPEG\0" + bytes(99)),
    "HIKMICRO": saved(PICTURE, "JPEG", exif=exif(Make="HIKMICRO")) + b"HDRI" + bytes(999),
    "UNI-T": saved(PICTURE, "BMP") + LEVELS.tobytes() + bytes(512),
}


@pytest.mark.parametrize("maker", UNDECODED)
def test_another_makers_radiometric_file_is_a_picture_that_says_so(maker):
    frame = read(UNDECODED[maker])
    assert (frame.celsius, frame.shape) == (None, LEVELS.shape)
    assert maker in frame.notes[0]


def test_dji_may_stop_within_the_last_row_of_blocks_only():
    data = UNDECODED["DJI"][:-7]
    assert np.abs(read(data[:-20]).picture - RGB.astype(int))[:24].mean() < 5
    with pytest.raises(UnreadableError, match="cut short"):
        read(data[:-300])


@pytest.mark.parametrize(("name", "shape"), [("DJI_XTS.jpg", (512, 640)), ("IMG_Typical.bmp", (320, 240))])
def test_real_radiometric_files_of_other_makers(real_data, name, shape):
    frame = read(real_data / "cameras" / name)
    assert (frame.celsius, frame.shape) == (None, shape)
    assert "cannot decode" in frame.notes[0]


def test_the_pages_of_a_tiff_in_another_colour_space_are_frames():
    first, second = (image.convert("CMYK") for image in (PICTURE, ImageOps.flip(PICTURE)))
    frames = list(
        read_frames(saved(first, "TIFF", save_all=True, append_images=[second], compression="tiff_lzw"))
    )
    assert np.array_equal([frame.picture for frame in frames], [RGB, RGB[::-1]])


def display_p3():
    """A profile of Display P3, and the picture's colours in it by the published matrix from linear sRGB."""
    primaries = [0.68, 0.32, 1, 0.265, 0.69, 1, 0.15, 0.06, 1]
    profile = imagecodecs.cms_profile("rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=2.2)
    linear = np.where(RGB > 10, ((RGB / 255 + 0.055) / 1.055) ** 2.4, RGB / 255 / 12.92)
    matrix = np.array([[0.8225, 0.1774, 0], [0.0332, 0.9669, 0], [0.0171, 0.0724, 0.9108]])
    return profile, np.uint8(np.rint(255 * (linear @ matrix.T).clip(0, 1) ** (1 / 2.2)))


@pytest.mark.parametrize(
    ("kind", "mode"), [("PNG", "RGB"), ("PNG", "RGBA"), ("TIFF", "RGB"), ("WEBP", "RGB")]
)
def test_a_display_p3_screenshot_is_converted_by_its_profile(kind, mode):
    profile, colours = display_p3()
    file = saved(Image.fromarray(colours).convert(mode), kind, icc_profile=profile, lossless=True)
    assert np.abs(colours - RGB.astype(int)).mean() > 5
    assert np.abs(read(file).picture - RGB.astype(int)).mean() < 1


@pytest.mark.parametrize("profile", [imagecodecs.cms_profile("srgb"), b"no profile at all"])
def test_an_srgb_or_a_broken_profile_changes_no_pixel(profile):
    assert np.array_equal(read(saved(PICTURE, "PNG", icc_profile=profile)).picture, RGB)
