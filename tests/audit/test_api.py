import io

import numpy as np
import pytest
from PIL import Image

import palette_audit as pa


def test_a_picture_may_be_a_path_bytes_an_array_or_a_pillow_image(tmp_path, demo_model, unseen):
    array, path = pa.render(unseen[0].celsius, "rainbow"), tmp_path / "a.png"
    Image.fromarray(array).save(path)
    for source in (path, str(path), path.read_bytes(), array, Image.fromarray(array), pa.read(path)):
        assert pa.identify(source).palette.name == "rainbow"
        assert pa.guard(source, demo_model).probability == pa.guard(array, demo_model).probability
        assert np.array_equal(pa.repair(source, demo_model), pa.repair(array, demo_model))


def test_units_are_honoured(demo_model, unseen):
    celsius = unseen[0].celsius
    assert pa.read(celsius * 1.8 + 32, units="F").celsius == pytest.approx(celsius, abs=1e-3)
    assert pa.guard(celsius * 1.8 + 32, demo_model, site=pa.Site.parse(units="F")).verdict == "ok"


def test_what_cannot_be_done_raises_our_error(demo_model, unseen):
    picture, sequence = pa.render(unseen[0].celsius, "cubehelix"), io.BytesIO()
    np.save(sequence, [phantom.celsius for phantom in unseen[:2]])
    with pytest.raises(pa.PaletteAuditError, match="No repair"):
        pa.repair(picture, demo_model)
    with pytest.raises(pa.PaletteAuditError, match="not temperatures"):
        pa.render(picture, "ironbow")
    with pytest.raises(pa.PaletteAuditError, match="read_frames"):
        pa.guard(sequence.getvalue(), demo_model)
    with pytest.raises(pa.UnreadableError):
        pa.read(b"\x89PNG")
    assert [frame.index for frame in pa.read_frames(sequence.getvalue())] == [0, 1]


def test_results_display_in_a_notebook(tmp_path, demo_model, unseen):
    np.save(tmp_path / "<b>.npy", unseen[0].celsius)
    html = pa.guard(tmp_path / "<b>.npy", demo_model)._repr_html_()
    assert "<th>verdict</th>" in html
    assert "&lt;b&gt;.npy" in html
    audit = pa.audit_site(tmp_path, demo_model)
    assert repr(audit).startswith("<Audit: Passed")
    assert audit._repr_html_().startswith("<iframe sandbox")
