import cv2
import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image, ImageOps

from palette_audit.support.errors import PaletteAuditError
from palette_audit.thermal.palettes import PAPER_PALETTES
from palette_audit.thermal.palettes.tables import among, built_in, get_palette, name_table
from palette_audit.thermal.site import load_palette, table_text

NAMES = list(dict.fromkeys(palette.name for palette in built_in()))


def gap(palette, colours):
    return np.abs(palette.colours.astype(int) - colours).max()


@pytest.mark.parametrize("name", [name for name in NAMES if name in colormaps])
def test_a_palette_that_matplotlib_has_equals_its_table(name):
    assert gap(get_palette(name), colormaps[name](np.arange(256), bytes=True)[:, :3]) <= 1


def test_every_reference_table_is_built_in(real_data):
    tables = sorted((real_data / "palettes").glob("*.csv"))
    assert {"ironbow", "arctic"} <= {table.stem for table in tables}
    for table in tables:
        colours = np.loadtxt(table, delimiter=",", skiprows=1)
        at = np.linspace(0, len(colours) - 1, 256)
        colours = np.stack([np.interp(at, np.arange(len(colours)), channel) for channel in colours.T], axis=1)
        ours = [palette for palette in built_in() if palette.name == table.name.split(".")[0]]
        assert min(gap(palette, colours) for palette in ours) <= 4, table.name


def test_the_default_five_are_the_papers():
    assert PAPER_PALETTES == ("white_hot", "ironbow", "rainbow", "arctic", "inferno")


@pytest.mark.parametrize("typed", ["White Hot", "whitehot", "gray", " WHITE-HOT ", "black_hot_r"])
def test_a_name_may_be_typed_loosely(typed):
    assert get_palette(typed) == get_palette("white_hot")


@pytest.mark.parametrize("name", NAMES)
def test_a_reversed_palette_has_the_same_colours_backwards(name):
    forward, backward = get_palette(name), get_palette(f"{name}_r")
    assert np.array_equal(backward.colours, forward.colours[::-1])
    assert backward.reversed() == forward


def test_any_matplotlib_name_gives_its_table_under_its_name_and_says_nothing(caplog):
    assert get_palette("Copper").name == "copper"
    for name in colormaps:
        if name not in (*NAMES, "gray", "grey") and not name.endswith("_r"):
            assert gap(get_palette(name), colormaps[name](np.linspace(0, 1, 256), bytes=True)[:, :3]) == 0, (
                name
            )
            assert get_palette(name).name == name
    assert not caplog.records


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(PaletteAuditError, match=r"no palette 'irnbow'.*ironbow"):
        get_palette("irnbow")


@pytest.mark.parametrize("name", NAMES)
def test_a_table_is_named_by_its_colours(name):
    assert name_table(get_palette(name).colours, "ours").name == name


def test_a_table_cannot_borrow_a_built_in_name():
    assert name_table(get_palette("copper").colours, "Ironbow").name == "ironbow_custom"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("r,g,b", "{r},{g},{b}"),
        ("", "{r}\t{g}\t{b}"),
        ("level;r;g;b", "{n};{r};{g};{b}"),
        ("", "{r} {g} {b} 255"),
        ("", "#{r:02x}{g:02x}{b:02x}"),
        ("", "{unit[0]:.4f},{unit[1]:.4f},{unit[2]:.4f}"),
    ],
)
def test_a_palette_loads_from_a_table(tmp_path, header, row):
    colours = get_palette("copper").colours
    rows = [row.format(n=n, r=c[0], g=c[1], b=c[2], unit=c / 255) for n, c in enumerate(colours)]
    (tmp_path / "Our Camera.csv").write_text("\n".join([header, *rows]))
    palette = load_palette(tmp_path / "Our Camera.csv")
    assert palette.name == "our_camera"
    assert gap(palette, colours) == 0


@pytest.mark.parametrize("upright", [True, False])
def test_a_palette_loads_from_a_picture_of_its_bar(tmp_path, upright):
    colours = get_palette("cubehelix").colours
    bar = Image.fromarray(colours[None].repeat(20, axis=0)).resize((400, 20))
    ImageOps.expand(bar.rotate(90 * upright, expand=True), 2, "red").save(tmp_path / "bar.png")
    assert gap(load_palette(tmp_path / "bar.png"), colours) <= 3


def test_a_file_that_is_no_palette_is_refused(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(64, 200, 3), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "noise.png")
    (tmp_path / "words.csv").write_text("not,a\ntable,at all")
    for name, cause in {"noise.png": "colour bar", "words.csv": "colour table", "x.csv": "no file"}.items():
        with pytest.raises(PaletteAuditError, match=cause):
            load_palette(tmp_path / name)


@pytest.mark.parametrize("name", [name for name in NAMES if "opencv" in name] + ["opencv_hot", "opencv_jet"])
def test_opencvs_maps_equal_its_tables_either_way_round(name):
    code = getattr(cv2, name.upper().replace("OPENCV", "COLORMAP"))
    bgr = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], code)[0]
    assert gap(get_palette(name), bgr[:, ::-1]) <= 1
    assert gap(get_palette(f"{name}_bgr"), bgr) <= 1


@pytest.mark.parametrize(
    "header", ["b,g,r", "Blue;Green;Red", "# BGR", "index,B (0-255),G (0-255),R (0-255)"]
)
def test_a_header_says_which_column_is_which(tmp_path, header):
    colours = get_palette("copper").colours
    rows = [",".join(map(str, [n] * ("index" in header) + [*bgr])) for n, bgr in enumerate(colours[:, ::-1])]
    (tmp_path / "lut.csv").write_text("\n".join([header, *rows]))
    assert gap(load_palette(tmp_path / "lut.csv"), colours) == 0


def test_a_written_table_comes_back_with_its_doubt(tmp_path):
    palette = get_palette("cubehelix").called("learned_1").with_doubt(6.5)
    (tmp_path / "learned_1.csv").write_text(table_text(palette))
    assert load_palette(tmp_path / "learned_1.csv") == palette
    assert np.array_equal(np.loadtxt(tmp_path / "learned_1.csv", delimiter=","), palette.colours)


def test_a_palette_is_its_table_and_not_its_name():
    ours, theirs = (get_palette(name).called("lut") for name in ("copper", "cubehelix"))
    assert not ours.same_as(theirs)
    assert among(theirs, [ours], "site").name == "lut_site"
    assert among(get_palette("copper"), [ours], "site").name == "lut"
    full, limited = (palette for palette in built_in() if palette.name == "flir_iron")
    assert full.same_as(limited)
    assert full.same_colours_as(limited.reversed())
    assert not full.same_as(limited.reversed())


def test_only_a_palette_of_flat_colours_has_steps():
    assert get_palette("tab10").steps == 10
    assert [name for name in NAMES if get_palette(name).steps] == []
