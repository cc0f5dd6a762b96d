import pytest
from flir_files import scene
from matrix_files import text

from palette_audit.support.text import decode


@pytest.mark.parametrize(
    ("rows", "encoding"),
    [
        ("é.png,a,1\n", "cp1252"),
        ("niño.png,sano,Peña\n", "cp1252"),
        ("Müller.png,gesund,1\nb.png,Größe,2\n", "cp1252"),
        ("a.png,contrôle,1\nb.png,diabétique,2\n", "cp1252"),
        ("Søren.png,rask,Åse\n", "cp1252"),
        *(("左足.png,健康,1\n右足.png,糖尿病,2\n", each) for each in ("gbk", "cp932")),
        *(("é.png,a,1\n", each) for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
    ],
)
def test_a_short_labels_file_is_decoded(rows, encoding):
    assert decode(f"path,label,subject\n{rows}".encode(encoding)) == f"path,label,subject\n{rows}"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_degree_signs_are_decoded_in_every_cell_or_only_at_the_end(encoding):
    for written in (text(scene(), "{:.1f}°C"), text(scene(240, 320), below="Unit: °F\n")):
        assert decode(written.encode(encoding)) == written
