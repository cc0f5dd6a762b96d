import numpy as np
import pytest
from flir_files import scene
from matrix_files import fahrenheit, text

from palette_audit.support.errors import UnreadableError
from palette_audit.support.text import decode
from palette_audit.thermal.readers import read
from palette_audit.thermal.units import parse_unit

SCENE = scene()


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


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        *(
            (header, "gbk")
            for header in ("温度单位,℉", "单位：华氏度", "温度(℉)", "环境温度,20℃\n温度单位,°F")
        ),
        *((header, "cp932") for header in ("温度単位,°F", "単位,華氏", "放射率,0.98\n単位：°Ｆ")),
        ("溫度單位,華氏", "utf-8"),
        ("온도 단위,화씨", "utf-16"),
    ],
)
def test_a_unit_stated_in_chinese_japanese_or_korean(header, encoding):
    for saved_as in (encoding, "utf-8-sig"):
        data = text(fahrenheit(SCENE), above=header + "\n").encode(saved_as)
        np.testing.assert_allclose(read(data).celsius, SCENE, atol=0.005)


@pytest.mark.parametrize(
    ("sign", "encoding"),
    [
        *((sign, encoding) for sign in ("℃", " ℉", "°F") for encoding in ("gbk", "cp950", "cp949", "utf-8")),
        *((sign, "cp932") for sign in ("℃", "°F")),
    ],
)
def test_a_unit_in_every_cell(sign, encoding):
    data = text(SCENE if sign == "℃" else fahrenheit(SCENE), "{:.2f}" + sign).encode(encoding)
    np.testing.assert_allclose(read(data).celsius, SCENE, atol=0.005)


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("Unit: Réaumur", "cp1252"),
        ("单位,列氏", "utf-8"),
        ("Шкала: Фаренгейт", "cp1251"),
        ("溫度單位,℉", "big5"),
    ],
)
def test_a_unit_that_is_not_understood_is_never_celsius(header, encoding):
    data = text(fahrenheit(SCENE), above=header + "\n").encode(encoding)
    with pytest.raises(UnreadableError, match="--units"):
        read(data)
    np.testing.assert_allclose(read(data, parse_unit("F")).celsius, SCENE, atol=0.005)


def test_an_unknown_unit_is_refused_even_where_celsius_would_fit():
    with pytest.raises(UnreadableError, match="'Ré', which we do not know"):
        read(text(SCENE, above="Temperature unit: Ré\n").encode())
    with pytest.raises(UnreadableError, match="end in '度'"):
        read(text(SCENE, "{:.1f}度").encode())


def test_foreign_words_alone_do_not_withhold_a_patient_in_celsius():
    np.testing.assert_allclose(
        read(text(SCENE, above="Левая стопа\n").encode("cp1251")).celsius, SCENE, atol=0.005
    )
