"""Palettes that a site's pictures show together. They are drawn by matplotlib and Pillow."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from foreign import Foreign, rank_correlation, site_pictures
from scenes import draw, saved
from scipy.ndimage import gaussian_filter

import palette_audit as pa
from palette_audit.audit.guard.examine import Guard
from palette_audit.audit.guard.examples import read_examples
from palette_audit.audit.guard.repairer import Repairer
from palette_audit.audit.guard.survey import run
from palette_audit.export.calibration.runs import bent
from palette_audit.thermal.datasets.sets import site_set
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import phantoms
from palette_audit.thermal.profile.reference import Profile
from palette_audit.thermal.profile.scene import Scene
from palette_audit.thermal.recipe import Recipe, Scaling
from palette_audit.thermal.site import Found

GNUPLOT, EARTH = Foreign("gnuplot:gnuplot"), Foreign("yorick:earth")


@pytest.fixture(scope="module")
def frames(unseen):
    return [phantom.celsius for phantom in unseen[:16:2]]


def write(folder, files, prefix=""):
    folder.mkdir(exist_ok=True)
    for number, file in enumerate(files):
        (folder / f"{prefix}{number}.jpg").write_bytes(file)
    return folder


def pictures(frames, palette, overlays=False):
    return site_pictures(frames, palette.colours, np.random.default_rng(0), overlays)


def palettes_of(report):
    return Counter(result.palette for result in report.images)


@pytest.mark.parametrize("overlays", [False, True])
@pytest.mark.parametrize("palette", [GNUPLOT, Foreign("colorbrewer:ylgnbu"), Foreign("gnuplot:gnuplot", 12)])
def test_a_palette_is_learned_the_right_way_round(demo_model, frames, palette, overlays):
    learned = pa.learn_palette(pictures(frames, palette, overlays), demo_model)
    assert rank_correlation(learned.colours, palette, frames) > 0.99
    assert (learned.name, bool(learned.steps)) == ("learned_1", bool(palette.steps))
    assert learned.doubt > 0


def test_small_lossless_pictures_will_do_and_a_known_palette_keeps_its_name(frames):
    assert pa.learn_palette([pa.render(each, "cubehelix") for each in frames]).name == "learned_1"
    assert pa.learn_palette([pa.render(each, "jet") for each in frames]).name == "jet"


def test_an_audit_learns_repairs_and_writes_a_table_that_serves_as_the_sites(demo_model, frames, tmp_path):
    files = pictures(frames, GNUPLOT, overlays=True)
    pa.audit_site(write(tmp_path / "site", files), demo_model, palettes=[]).write(tmp_path / "out")
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert {result["palette"] for result in report["images"]} == {"learned_1"}
    assert "palettes/learned_1.csv" in (tmp_path / "out/report.html").read_text()
    site = pa.Site(pa.load_palette(tmp_path / "out/palettes/learned_1.csv"))
    assert site.palette.colours.tolist() == report["learned"]["learned_1"]
    served = [pa.guard(file, demo_model, site=site).prediction for file in files]
    assert served == [result["prediction"] for result in report["images"]]
    assert sum(map(bool, served)) >= len(files) / 2
    pairs = [(result["probability"], frame) for result, frame in zip(report["images"], frames, strict=True)]
    assert np.mean([abs(p - pa.guard(f, demo_model).probability) for p, f in pairs if p is not None]) < 0.06


def test_two_unknown_palettes_come_out_as_two_beside_a_known_one(frames, tmp_path):
    write(tmp_path, pictures(frames, GNUPLOT), "a")
    write(tmp_path, pictures(frames[:6], EARTH), "b")
    write(tmp_path, [saved(draw(each, "jet"), 90) for each in frames[:2]], "c")
    report = pa.audit_site(tmp_path).report
    assert [result.palette for result in report.images] == ["learned_1"] * 8 + ["learned_2"] * 6 + ["jet"] * 2
    for name, palette in (("learned_1", GNUPLOT), ("learned_2", EARTH)):
        assert rank_correlation(report.learned[name], palette, frames) > 0.99


def test_photographs_copies_and_too_few_pictures_yield_none(frames, tmp_path):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(8, 120, 160, 4)), (0, 6, 6, 0))
    photographs = np.uint8((128 + (noise[..., :1] + noise[..., 1:] / 2) * 40 / noise.std()).clip(0, 255))
    files = pictures(frames, GNUPLOT)
    for sources in (list(photographs), files[:1] * 8, files[:3], [each[:5, :9] for each in photographs], []):
        with pytest.raises(pa.PaletteAuditError, match="different thermograms"):
            pa.learn_palette(sources)


def test_nothing_is_read_again_where_all_are_named(frames, tmp_path, monkeypatch):
    monkeypatch.delattr(run, "_sample")
    report = pa.audit_site(write(tmp_path, [saved(draw(each, "jet"), 90) for each in frames])).report
    assert (palettes_of(report), report.learned) == ({"jet": 8}, {})


def test_a_sites_other_pictures_settle_a_tie(frames, tmp_path):
    short = saved(draw(frames[0], get_palette("hot").colours[120:180]))
    assert pa.identify(short).palette is None
    report = pa.audit_site(write(tmp_path, [short, saved(draw(frames[1], "hot"))])).report
    assert palettes_of(report) == {"hot": 2}
    write(tmp_path, [saved(draw(frames[1], "jet"))], "jet")
    assert palettes_of(pa.audit_site(tmp_path).report) == {"hot": 1, "jet": 1, None: 1}


def test_training_reads_pictures_in_a_palette_that_we_lack(frames, tmp_path):
    entries, said = site_set([write(tmp_path, pictures(frames, GNUPLOT, True))], None, None, ())[0], []
    with ThreadPoolExecutor(1) as executor:
        examples = read_examples(entries, Scaling(), pa.Site(), executor, remark=said.append)
    assert {example.palette for example in examples} == {"learned_1"}
    assert "Learned 1 palette" in said[0]
    assert abs(examples[0].levels.mean() - Scaling().levels(frames[0]).mean()) < 6


def test_a_table_without_a_bar_gives_no_degrees(frames):
    table, recipe = (
        get_palette("gnuplot"),
        Recipe(palette=get_palette("jet"), scaling=Scaling(range=(18, 38))),
    )
    picture = pa.read(draw(frames[0], "gnuplot", (18, 38)))
    found = [Repairer(recipe, site=pa.Site(table.with_doubt(doubt), (18, 38)))(picture) for doubt in (2, 6)]
    assert [each.reasons for each in found] == [("palette",), ("range",)]


def test_a_table_whose_hot_end_no_scene_tells_gives_no_levels():
    noise = np.random.default_rng(0).normal(30, 1, (41, 96, 96))
    *scenes, last = gaussian_filter(noise, (0, 8, 8))
    profile = Profile.fit([Scene.of(each, Scaling()) for each in scenes], list(map(str, range(40))))
    table, picture = get_palette("gnuplot").with_doubt(6), pa.read(draw(last, "gnuplot"))
    for oriented, reason in ((True, "palette"), (False, "direction")):
        site = pa.Site(found=(Found(table, oriented),))
        assert Repairer(Recipe(palette=get_palette("jet")), profile, site=site)(picture).reasons[0] == reason


def test_doubt_widens_the_margin_by_how_far_it_moves_the_network(demo_model):
    assert np.sqrt(np.mean((bent(6, 3) - np.arange(256)) ** 2)) == pytest.approx(6, abs=0.2)
    recipe, frames = demo_model.metadata.recipe, [each.celsius for each in phantoms(40, seed=8, views=1)]
    moves = [
        np.diff(
            [each.logits[0] for each in demo_model.predict([recipe.tensor(x) for x in (own, table[own])])]
        )
        for own in map(recipe.scaling.levels, frames)
        for table in (bent(6, 1), bent(6, -3))
    ]

    def assessed(doubt):
        guard = Guard(demo_model, pa.Site(get_palette("gnuplot").with_doubt(doubt)))
        return guard.examine(pa.read(draw(frames[0], "gnuplot")), "").judgement.assessment

    assert assessed(0).margin == 0 < assessed(6).margin < assessed(11).margin
    assert assessed(6).error == pytest.approx(np.abs(moves).mean(), rel=0.5)


def test_two_tables_of_one_name_are_two_palettes(frames):
    ours, theirs = (get_palette(name).called("lut") for name in ("gnuplot", "cubehelix"))
    repairer = Repairer(Recipe(palette=ours), accepted=("lut",), site=pa.Site(theirs))
    found = [repairer(pa.read(draw(frames[0], name))) for name in ("gnuplot", "cubehelix")]
    assert [(each.palette.name, each.reasons) for each in found] == [("lut", ()), ("lut_site", ("palette",))]
    renamed = Repairer(Recipe(palette=ours), site=pa.Site(ours.called("other")))
    assert renamed(pa.read(draw(frames[0], "gnuplot"))).reasons == ()


@pytest.mark.parametrize(
    ("name", "palette"),
    [
        ("fluke_feet", "hsv"),
        ("fluke_inset", None),
        ("grey_harbour", "white_hot"),
        ("jet_rats", "jet"),
        ("unit_feet", "flir_lava"),
    ],
)
def test_each_real_set_in_a_known_palette_gets_one_answer(real_data, name, palette):
    report = pa.audit_site(real_data / "wild" / name).report
    assert (set(palettes_of(report)), report.learned) == ({palette}, {})


@pytest.mark.parametrize(
    ("name", "colours"),
    [
        ("hikmicro_building", [(30, 15, 60), (170, 20, 140), (220, 110, 25), (235, 215, 110)]),
        ("seek_chair", [(0, 0, 50), (20, 170, 20), (230, 20, 20), (250, 240, 240)]),
    ],
)
def test_each_real_set_in_a_foreign_palette_gets_one_table_in_the_right_order(real_data, name, colours):
    report = pa.audit_site(real_data / "wild" / name).report
    assert set(palettes_of(report)) == {"learned_1"}
    distances = np.abs(np.array(report.learned["learned_1"])[:, None] - colours).max(axis=2)
    assert distances.min(axis=0).max() < 30
    assert np.diff(distances.argmin(axis=0)).min() > 25


def test_real_white_hot_of_another_scene_is_not_called_turned_grey(real_data, unseen):
    profile = Profile.fit([Scene.of(p.celsius, Scaling()) for p in unseen], [p.subject for p in unseen])
    repairer = Repairer(Recipe(palette=get_palette("ironbow")), profile)
    assert {repairer(pa.read(file)).reasons for file in (real_data / "wild/grey_harbour").iterdir()} == {
        ("scene",)
    }
    assert repairer(pa.read(draw(unseen[0].celsius, "jet").convert("L"))).reasons == ("greyed",)
