import unicodedata

import pytest
from matrix_files import workbook

from palette_audit.support.errors import PaletteAuditError
from palette_audit.thermal.datasets.sets import labelled_set, labels_text, positive_classes

EXPECTED = [("sãos/a 1.png", "são", "007"), ("sãos/b.png", "são", "7"), ("sick/c.png", "sick", "Zoë")]
CLEAN = "path,label,subject\n" + "".join(",".join(row) + "\n" for row in EXPECTED)
CELLS = [line.split(",") for line in CLEAN.splitlines()]


@pytest.fixture
def listed(tmp_path):
    """Read a labels file for a folder that holds the expected files."""
    for path, _, _ in EXPECTED:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).touch()

    def read(content, **options):
        (tmp_path / "labels.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        entries = labelled_set(tmp_path, tmp_path / "labels.csv", **options)
        return [(e.file.path.relative_to(tmp_path).as_posix(), e.label, e.subject) for e in entries]

    return read


VARIANTS = {
    "clean": CLEAN,
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    **{repr(separator): CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " ; ")},
    **{repr(end): CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",\n", "\n,,\n")},
    "headings": CLEAN.replace("path,label,subject", " File Path ,CLASS,Patient_ID"),
    "title": "Foot study, 2024\nsep=,\n\n" + CLEAN + "# checked\n",
    "backslashes": CLEAN.replace("/", "\\"),
    "case of paths": CLEAN.replace("sick/c.png", "./Sick/C.PNG"),
    "accents as on a Mac": CLEAN.replace("sãos", unicodedata.normalize("NFD", "sãos")),
    "case of classes": CLEAN.replace("são,7", " SÃO ,7"),
    "quotes": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in CELLS),
    "other columns": "".join(f"{n},{row[2]},note,{row[1]},{row[0]}\n" for n, row in enumerate(CELLS)),
    "line breaks in cells": "".join(f'{",".join(row)},"seen,\r\nleft, then right"\n' for row in CELLS),
    "a row twice": CLEAN + CLEAN.splitlines()[-1],
    "workbook": workbook(CELLS),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_gives_the_same_set(listed, variant):
    assert listed(VARIANTS[variant]) == EXPECTED


def test_a_workbook_keeps_the_zeros_that_it_shows(listed):
    assert listed(workbook([CELLS[0], ["sick/c.png", "sick", 7]], number_format="000"))[0][2] == "007"


def test_a_pattern_stands_in_for_the_subject_column(listed):
    assert listed("path,label\nsick/c.png,1\nsãos/b.png,1.0\n", subject_pattern=r"/(\w)") == [
        ("sick/c.png", "1", "c"),
        ("sãos/b.png", "1", "b"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no line that names the columns"),
        (CLEAN.replace("subject", "age"), "path, label, subject"),
        (CLEAN.splitlines()[0], "no labelled images"),
        (CLEAN.replace(",7\n", ",\n"), "line 3 has no subject"),
        (CLEAN.replace("são,7", "são,7,left"), "line 3 has more cells"),
        (CLEAN.replace(",007", ',"007'), "quote that is not closed"),
        (CLEAN.replace("subject", "subject,note").replace(",007", ',007,"5 cm'), "quote that is not closed"),
        (CLEAN.replace("c.png", "d.png"), "missing: sick/d.png"),
        (CLEAN.replace("c.png", "c" * 5000), "missing"),
        (CLEAN + "sick/c.png,são,Zoë\n", "line 5 lists sick/c.png again"),
        (CLEAN.replace("subject", "subject,label"), "two columns named label"),
        (workbook(CELLS)[:-99], "no workbook"),
    ],
    ids=lambda value: "" if len(value) > 35 else value,
)
def test_a_faulty_file_is_refused_with_its_cause(listed, content, cause):
    with pytest.raises(PaletteAuditError, match=cause):
        listed(content)


def test_written_labels_read_back_and_hold_no_formula(listed, tmp_path):
    expected = listed(CLEAN.replace("Zoë", "=1+1"))
    written = labels_text(labelled_set(tmp_path, tmp_path / "labels.csv"), tmp_path)
    assert ",=" not in written
    assert listed(written) == expected


@pytest.mark.parametrize(
    ("classes", "asked", "positive"),
    [
        (["Control Group", "diabetic"], None, "diabetic"),
        (["1", "0"], None, "1"),
        (["abnormal", "NORMAL"], None, "abnormal"),
        (["DOENTES", "SAUDÁVEIS"], "doentes", "DOENTES"),
    ],
)
def test_the_positive_class(classes, asked, positive):
    assert positive_classes(classes, asked) == (positive,)


@pytest.mark.parametrize(("classes", "asked"), [(["left", "right"], None), (["healthy", "sick"], "ill")])
def test_an_unclear_positive_class_is_asked_for(classes, asked):
    with pytest.raises(PaletteAuditError, match=f"--positive {classes[1]}"):
        positive_classes(classes, asked)


def test_a_number_is_one_subject_however_a_spreadsheet_wrote_it(listed):
    assert {subject for *_, subject in listed(CLEAN.replace("007", "7.0").replace("Zoë", "7"))} == {"7"}


def test_other_columns_are_kept_and_written_back(listed, tmp_path):
    listed("".join(f'{",".join(row)},"Ward\n{n}"\n' for n, row in enumerate(CELLS)))
    listed(labels_text(labelled_set(tmp_path, tmp_path / "labels.csv"), tmp_path))
    entries = labelled_set(tmp_path, tmp_path / "labels.csv")
    assert [entry.others for entry in entries] == [{"Ward 0": f"Ward {n}"} for n in (1, 2, 3)]


def test_several_positive_classes():
    classes = ["healthy", "Mild", "severe"]
    assert positive_classes(classes, None) == positive_classes(classes, "severe, mild") == ("Mild", "severe")
    assert positive_classes(classes, "severe") == ("severe",)
    assert positive_classes(["well", "ill, badly"], "ill, badly") == ("ill, badly",)
    for asked in ("mild,grave", "healthy,mild,severe"):
        with pytest.raises(PaletteAuditError, match="--positive A,B"):
            positive_classes(classes, asked)
