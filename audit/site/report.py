"""An audit's files: report.html, report.json and images.csv."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import islice
from pathlib import Path

from ...support.atomic import write_atomically
from ...support.errors import UnreadableError
from ...support.text import csv_text
from ...thermal.datasets.regions import read_region
from ...thermal.palettes.tables import Palette, get_palette
from ...thermal.readers import Frame, read_frames
from ...thermal.recipe import Recipe, paint
from ..guard.examine import Guard
from ..guard.result import Result
from ..output import attention_over_grey, check_out_folder, embedded, overlap_panels, render_page
from .records import Audited
from .schema import Report

_WORST = 8
_LISTED = 40
_COLUMNS = (
    "path",
    "frame",
    "source",
    "verdict",
    "palette",
    "probability",
    "prediction",
    "probability_as_received",
)


@dataclass(frozen=True)
class _Case:
    result: Result
    received: str | None = None
    repaired: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A finished audit. Its figures and every image's result are in `report`."""

    report: Report
    guard: Guard
    records: Sequence[Audited]
    palettes: dict[str, Palette]
    """The table of each palette that the report names."""

    def write(self, out: str | os.PathLike[str], pictures: bool = True) -> None:
        """report.html, report.json and images.csv. Without `pictures` the page shows no patient."""
        check_out_folder(Path(out))
        files = {
            "report.html": _page(self, pictures),
            "report.json": self.report.model_dump_json(),
            "images.csv": _images_csv(self.report, self.records),
        }
        for name, text in files.items():
            write_atomically(Path(out, name), text)

    def __repr__(self) -> str:
        return f"<Audit: {self.report.headline}>"

    def _repr_html_(self) -> str:
        # In a frame of its own, so that its styles leave the notebook's alone.
        html = escape(_page(self, pictures=False))
        return f'<iframe sandbox srcdoc="{html}" style="width:100%;height:40rem;border:0"></iframe>'


def _page(audit: Audit, pictures: bool) -> str:
    """Its size does not grow with the site's: it shows a few images, which it reads again."""
    report, guard, records, bars = audit.report, audit.guard, audit.records, audit.palettes
    odd_first = sorted(
        report.site.folders.items(), key=lambda item: item[1].verdicts.get("ok", 0) / item[1].images
    )
    return render_page(
        str(__package__),
        "report.html",
        report=report,
        pictures=pictures,
        bars=bars,
        folders=odd_first[:_LISTED],
        unreadable=[result for result in report.images if result.verdict == "unreadable"][:_LISTED],
        skipped=report.skipped[:_LISTED],
        cases=[_case(guard, record) if pictures else _Case(record.result) for record in _worst(records)],
        scene=_scene(guard, records, [bars[name] for name in report.palettes]) if pictures else None,
    )


def _images_csv(report: Report, records: Sequence[Audited]) -> str:
    names = list(report.palettes)
    header = [*_COLUMNS, "label", "subject", "reasons", "unrecovered", "min_c", "mean_c", "max_c", "warning"]

    def row(record: Audited) -> list[object]:
        result, degrees = record.result, record.result.celsius
        return [
            *(getattr(result, column) for column in _COLUMNS),
            *(record.entry.label, record.entry.subject, " ".join(result.reasons), result.unrecovered),
            *((degrees.min, degrees.mean, degrees.max) if degrees else (None,) * 3),
            result.warning,
            *((result.by_palette or {}).get(name) for name in names),
        ]

    return csv_text([*header, *(f"probability_in_{name}" for name in names)], map(row, records))


def _worst(records: Sequence[Audited]) -> list[Audited]:
    """The worst image of each kind of fault first, then the next worst of any."""

    def harm(record: Audited) -> float:
        before, after = record.result.probability_as_received, record.result.probability
        return 0.25 if before is None or after is None else abs(before - after)

    ranked = sorted((r for r in records if r.result.reasons), key=harm, reverse=True)
    firsts = {tuple(record.result.reasons): record for record in reversed(ranked)}
    return list(dict.fromkeys([*sorted(firsts.values(), key=harm, reverse=True), *ranked[:_WORST]]))[:_WORST]


def _reread(guard: Guard, record: Audited) -> Frame | None:
    try:
        frames = read_frames(record.entry.file.location, guard.site.units)
        return next(islice(frames, record.result.frame or 0, None), None)
    except UnreadableError:
        return None  # It has gone since. Its result stands, without a picture.


def _case(guard: Guard, record: Audited) -> _Case:
    if not (frame := _reread(guard, record)):
        return _Case(record.result)
    recipe = guard.model.metadata.recipe if guard.model else Recipe(palette=get_palette("white_hot"))
    palette, celsius = recipe.palette, frame.celsius
    received = frame.picture if celsius is None else paint(recipe.scaling.levels(celsius), palette)
    levels = guard.repairer(frame).levels
    return _Case(
        record.result,
        None if received is None else embedded(received),
        None if levels is None else embedded(paint(levels, palette)),
    )


def _scene(guard: Guard, records: Sequence[Audited], palettes: Sequence[Palette]) -> dict[str, object] | None:
    """The positive image that the palette sways most; one with a mask, if any has one."""

    def telling(record: Audited) -> tuple[object, ...]:
        result, scores = record.result, list((record.result.by_palette or {}).values())
        positive = scores[0] >= (result.threshold or 0)
        return record.mask_overlap is not None, positive, result.verdict == "ok", max(scores) - min(scores)

    rendered = [record for record in records if record.result.by_palette]
    if not rendered or not guard.model:
        return None
    record = max(rendered, key=telling)
    frame = _reread(guard, record)
    if not frame or (levels := (repair := guard.repairer(frame)).levels) is None:
        return None
    predictions = guard.predict(repair.for_network, palettes).values()
    views = [
        (
            p.name,
            each.probability,
            embedded(paint(levels, p)),
            each.attention is not None and embedded(attention_over_grey(levels, each.attention)),
        )
        for p, each in zip(palettes, predictions, strict=True)
    ]
    panels = None
    if record.entry.mask and record.attention is not None:
        panels = overlap_panels(
            levels, read_region(record.entry.mask, guard.model.metadata.recipe.size), record.attention
        )
    return {"path": record.result.path, "views": views, "panels": panels, "iou": record.mask_overlap}
