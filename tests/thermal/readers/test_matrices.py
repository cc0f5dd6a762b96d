import io

import numpy as np
import pytest
from flir_files import scene
from hypothesis import given, settings
from hypothesis import strategies as st
from matrix_files import LAYOUTS, fahrenheit, text, workbook
from other_files import tiff, written

from palette_audit.support.errors import UnreadableError, UnrelatedFileError
from palette_audit.thermal.readers import read, read_frames
from palette_audit.thermal.readers.tables.numbers import parse_rows
from palette_audit.thermal.units import parse_unit

SCENE = scene()
LINES = text(SCENE).splitlines()


def assert_reads(source, expected=SCENE, units=None):
    (frame,) = read_frames(
        source.encode() if isinstance(source, str) else source, units and parse_unit(units)
    )
    np.testing.assert_allclose(frame.celsius, expected, atol=0.005, strict=False)
    assert frame.shape == expected.shape
    assert frame.index is None


def with_line(at, line):
    return "\n".join([*LINES[:at], line, *LINES[at + 1 :], ""])


def npy(array, **options):
    return written(np.save, array, **options)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("values", [SCENE, scene(8, 8), scene(40, 9) - 27], ids=["warm", "small", "cold"])
def test_every_layout_gives_the_same_matrix(layout, values):
    assert_reads(LAYOUTS[layout](values), values)


def test_a_matrix_of_several_batches_equals_loadtxt_exactly():
    data = text(scene(300, 400) - 25, "{:g}").encode()
    assert np.array_equal(read(data).celsius, np.loadtxt(io.BytesIO(data), np.float32, delimiter=","))


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.lists(
        st.tuples(
            st.floats(-99_999, 99_999), st.sampled_from(["{:.0f}", "{:+.2f}", "{:g}", "{!r}", "{:.9E}"])
        ),
        min_size=1,
    ),
    st.sampled_from([b",", b";", b" ", b"\t"]),
)
def test_numbers_are_parsed_as_python_parses_them(numbers, separator):
    cells = [style.format(number).encode() for number, style in numbers]
    values, widths = parse_rows([separator.join(cells)] * 2, separator, len(cells))
    assert widths.tolist() == [len(cells)] * 2
    np.testing.assert_allclose(values, [float(cell) for cell in cells] * 2, rtol=2e-6, atol=1e-6)


@pytest.mark.parametrize("cell", [b"[2]", b"true", b"{}", b"1_0", b"0x1", b"2]"])
def test_what_only_a_programming_language_takes_is_no_number(cell):
    with pytest.raises(UnreadableError, match="row 1, column 2"):
        parse_rows([b"1,%b,3" % cell], b",", 3)


@settings(derandomize=True, deadline=None, max_examples=1000, database=None)
@given(st.text("0123456789.+-eEx", min_size=1, max_size=7))
def test_a_cell_never_gives_a_number_that_python_refuses(cell):
    try:
        expected = float(cell)
    except ValueError:
        expected = np.nan
    try:
        (_, value, _), _ = parse_rows([f"1;{cell};2".encode()], b";", 3)
    except UnreadableError:
        assert np.isnan(expected)
    else:
        assert abs(expected) > 1e38 or np.isclose(value, expected, atol=1e-6, equal_nan=True)


@pytest.mark.parametrize("nothing", ["", "nan", "NaN", "-nan", "NA", "#N/A", "-", "inf", "-9999"])
@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_background_without_values_keeps_the_shape(nothing, separator):
    masked = np.where(scene() > 30, SCENE, np.nan)
    assert np.isnan(masked[[0, -1]]).all()
    assert_reads(text(masked, separator=separator, above="Foot\n").replace("nan", nothing), masked)


@pytest.mark.parametrize(
    "layout", ["pandas", "quoted", "comma and space", "column numbers", "a named corner"]
)
def test_an_empty_background_in_other_layouts(layout):
    masked = np.where(SCENE > 27, SCENE, np.nan)
    assert_reads(LAYOUTS[layout](masked).replace(b"nan", b""), masked)


def test_a_smooth_ramp_is_not_taken_for_numbering():
    ramp = np.add.outer(np.arange(10), np.arange(12.0)) + 20
    assert_reads(text(ramp, "{:g}"), ramp)


@pytest.mark.parametrize(
    "remark",
    [
        "Units = Temperature (F)",
        "Unit: °F",
        "unit,F",
        "Temperature unit;Fahrenheit",
        "# Temperatures in degrees F",
        "All temperatures in °F.",
        "Temp [F]",
        "Left foot (ºF), visit 2",
        "Temperatur in ℉",
        "Examination in the chamber, °F",
        "Reflected temperature: 20 °C\nUnit: degF",
    ],
)
def test_a_stated_unit_is_found_above_or_below_and_beats_the_option(remark):
    assert_reads(text(fahrenheit(SCENE), above=remark + "\n"), units="C")
    assert_reads(text(fahrenheit(SCENE), below=remark + "\n"))


@pytest.mark.parametrize(
    "remark",
    [
        "Sex,F",
        "Patient 12 (F)",
        "Operator: Kelvin Osei",
        "Oral: 98.6 °F",
        "Distance unit: m",
        "File: F:\\K.seq",
    ],
)
def test_other_remarks_state_no_unit(remark):
    assert_reads(text(SCENE, above=remark + "\n"))


def test_settings_in_fahrenheit_make_the_values_ambiguous():
    data = text(fahrenheit(SCENE), above="Reflected temperature,68.0 °F\n")
    with pytest.raises(UnreadableError, match="--units F"):
        read(data.encode())
    assert_reads(data, units="F")


def test_stated_counts_need_their_scale():
    data = text((SCENE + 273.15) * 100, "{:.0f}", above="Units = Counts\n")
    with pytest.raises(UnreadableError, match=r"counts.*--units"):
        read(data.encode())
    assert_reads(data, units="0.01K")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (with_line(7, LINES[7].replace(",", ",ERR,", 1)), "row 8, column 2 holds 'ERR'"),
        (with_line(0, "ERR" + LINES[0][5:]), "row 1, column 1 holds 'ERR'"),
        (with_line(0, "#DIV/0!" + LINES[0][5:]), "row 1, column 1 holds '#DIV/0!'"),
        (with_line(23, "ERR" + LINES[23][5:]), "row 24, column 1 holds 'ERR'"),
        (with_line(5, "2.3.4" + LINES[5][5:]), "row 6, column 1"),
        (with_line(12, "connection lost"), "row 13"),
        (with_line(0, LINES[0][:59]), "row 1 has 10 values"),
        (with_line(9, LINES[9] + ",24.00"), "row 10 has 33 values"),
        (with_line(9, LINES[9] + ",24.00" * 99), "row 10 has 131 values"),
        (with_line(23, LINES[23][:5]), "row 24 has 1 values"),
        (text(SCENE)[:-2], "last value is cut"),
        (text(SCENE, separator=";").replace(".", ",")[:-2], "last value is cut"),
        (text(SCENE)[:3000] + "\0" * 500, "damaged"),
        (text(SCENE).replace(".", ","), "both columns and decimals"),
        (text(SCENE, "{:.2f}°C").replace("°C", "°F", 1), "row 1, column 1"),
        (text(SCENE) + "\n" + text(SCENE), "2 matrices"),
        (text(SCENE, above="Unit: °C\nUnit: K\n"), "two units"),
        (text(SCENE, above="Content=Amplitude\nTempUnit=mK\n"), "amplitude"),
        (text(SCENE, above="ImageWidth=32\nImageHeight=48\n"), "its header says"),
        (text(SCENE[:3]), "too few"),
        (text(SCENE * 0 + 27.5), "every value is the same"),
    ],
    ids=lambda value: value[-20:].replace("\0", ""),
)
def test_a_faulty_matrix_is_refused_with_its_cause(content, cause):
    with pytest.raises(UnreadableError, match=cause) as refusal:
        read(content.encode())
    assert refusal.type is UnreadableError  # A folder's search would pass over an unrelated file.


@pytest.mark.parametrize(
    "content",
    [
        "Notes on the visit.\nBring 2 chairs, 3 cables, 1 tripod.\n",
        "path,label,subject\n" + "a.png,1,007\n" * 30,
        "time,temperature\n" + text(SCENE[:, :2]),
        "id,age,weight,height,bmi,left,right,room,score\n" + text(SCENE[:, :9]),
        '{"frames": [1, 2, 3]}',
        "\n\n",
    ],
    ids=["prose", "labels", "log", "patients", "json", "blank"],
)
def test_other_text_is_unrelated(content):
    with pytest.raises(UnrelatedFileError):
        read(content.encode())


@pytest.mark.parametrize(
    "write",
    [
        lambda v, k: text(v, start=lambda n: "," if n else f"Frame {k},", below="\n"),
        lambda v, k: text(v, separator=" ", above=f"Frame {k}\n"),
    ],
    ids=["first column", "titles"],
)
def test_named_frames_are_read_one_by_one(write):
    frames = list(read_frames("".join(write(SCENE + k, k) for k in range(3)).encode()))
    assert [frame.index for frame in frames] == [0, 1, 2]
    np.testing.assert_allclose([frame.celsius for frame in frames], [SCENE + k for k in range(3)], atol=1e-4)


def test_workbooks():
    rows = SCENE.tolist()
    assert_reads(workbook(rows))
    assert_reads(workbook([["Left foot; before"], [], *[[None, None, *row] for row in rows]]))
    assert_reads(workbook([[None, *range(32)], *[[n, *row] for n, row in enumerate(rows)]]))
    assert_reads(workbook([[f"{cell:.2f} °C".replace(".", ",") for cell in row] for row in rows]))
    assert_reads(workbook(fahrenheit(SCENE).tolist(), number_format='0.0" °F"'))
    assert_reads(workbook([[1, 2], [3, 4]], rows, [["Mean", 27.1]]))
    assert [frame.index for frame in read_frames(workbook(rows, rows))] == [0, 1]
    with pytest.raises(UnrelatedFileError):
        read(workbook([["path", "label"], ["a.png", 1]]))


@pytest.mark.parametrize("number_format", [None, '0.00" °C"'], ids=["by calamine", "by openpyxl"])
def test_a_workbooks_empty_cells_and_errors(number_format):
    masked = np.where(SCENE > 24.5, SCENE, np.nan)[:, :-4]
    masked[0], masked[:, :3] = np.nan, np.nan
    assert_reads(
        workbook([], np.where(np.isnan(masked), None, masked).tolist(), number_format=number_format), masked
    )
    rows = SCENE.tolist()
    rows[5][7] = "#DIV/0!"
    with pytest.raises(UnreadableError, match="row 6, column 8 holds '#DIV/0!'"):
        read(workbook(rows, number_format=number_format))


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "f8"])
def test_arrays(dtype):
    values = SCENE.astype(dtype)
    for source in (values, values[..., None], npy(values), npy(np.asfortranarray(values)), tiff(values)):
        assert_reads(source)


def test_stacks_give_one_frame_a_page():
    stack = np.float32([SCENE, SCENE + 1])
    for source in (stack, npy(stack), tiff(stack, compression="lzw")):
        frames = list(read_frames(source))
        assert [frame.index for frame in frames] == [0, 1]
        assert np.array_equal(frames[1].celsius, stack[1])


def test_a_tiffs_mark_for_no_data_is_no_temperature():
    masked = np.float32(np.where(SCENE > 25, SCENE, np.nan))
    assert_reads(tiff(np.nan_to_num(masked, nan=-40), extratags=[(42113, "s", 0, "-40")]), masked)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (npy(np.array([{}]), allow_pickle=True), "pickled"),
        (npy(SCENE > 25), "not numbers"),
        (npy(SCENE.ravel()), "no image"),
        (npy(np.dstack([scene(64, 80)] * 10)), "which axis"),
    ],
    ids=["pickle", "booleans", "flat", "frames last"],
)
def test_other_arrays_are_refused(source, cause):
    with pytest.raises(UnreadableError, match=cause):
        read(source)


def test_real_exports(real_data):
    folder = real_data / "exports"
    causes = {"bad_constant": "the same", "bad_cut_short": "row 16 has 8", "bad_word_in_cell": "row 8, col"}
    files = sorted(folder.iterdir())
    assert len(files) > 20
    for file in files:
        if file.stem.startswith("bad_"):
            with pytest.raises(UnreadableError, match=causes[file.stem]):
                read(file)
        else:
            assert_reads(file, np.loadtxt(folder / "clean.csv", delimiter=","))
