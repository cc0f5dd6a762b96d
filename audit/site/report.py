"""An audit's files: report.html, report.json and images.csv."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import islice
from pathlib import Path

from ...support.atomic import write_together
from ...support.errors import PaletteAuditError, UnreadableError, brief
from ...support.text import csv_text
from ...thermal.datasets.regions import read_region
from ...thermal.palettes.tables import Palette, get_palette
from ...thermal.readers import Frame
from ...thermal.recipe import Recipe, Scaling, paint
from ...thermal.site import LEARNED_MARK, table_text
from ..arguments import as_path
from ..destination import check_out_folder
from ..guard.examine import Guard
from ..guard.reasons import FINDINGS
from ..guard.result import Result
from ..output import attention_over_grey, embedded, overlap_panels, render_page
from .anonymous import anonymous_report
from .records import Audited
from .schema import Report

FILES = {
    "report.html": b"<title>Palette audit",
    "report.json": b'"headline"',
    "images.csv": b"path,frame,source,verdict",
}
"""Those that an audit writes, each with the mark by which an older one is known."""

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
    has_picture: bool = True
    """False for a file of temperatures alone, which `received` shows in grey."""


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """A finished audit. Its figures and every image's result are in `report`."""

    report: Report
    guard: Guard
    records: Sequence[Audited]
    palettes: dict[str, Palette]
    """The table of each palette that the report names."""
    inputs: Sequence[Path | None] = ()
    """The files that it was given, which `write` must not replace."""

    def write(self, out: str | os.PathLike[str], pictures: bool = True, anonymous: bool = False) -> None:
        """Write report.html, report.json, images.csv and each learned table in palettes/: all, or none.

        Args:
            out: A folder. An older audit's files in it are replaced, and no others.
            pictures: Whether the page shows patients' pictures.
            anonymous: Leaves pictures, paths and subjects out of all three files.

        Raises:
            PaletteAuditError: If a file that is not ours is in the way, or the folder cannot be written to.

        Example:
            >>> audit_site("site", "models/demo.onnx").write("audit", anonymous=True)
        """
        folder, audit = as_path(out, "out"), self._anonymous() if anonymous else self
        files = {
            folder / "report.html": _page(audit, pictures and not anonymous),
            folder / "report.json": audit.report.model_dump_json(),
            folder / "images.csv": _images_csv(audit.report, audit.records),
        }
        tables = {f"palettes/{each.name}.csv": table_text(each) for each in self.guard.site.learned}
        files |= {folder / name: text for name, text in tables.items()}
        try:
            check_out_folder(folder, FILES | dict.fromkeys(tables, LEARNED_MARK.encode()), self.inputs)
            write_together(files)
        except OSError as error:
            raise PaletteAuditError(
                f"The report cannot be written to {folder} ({brief(error)}). Check its rights and free space."
            ) from error

    def _anonymous(self) -> Audit:
        report = anonymous_report(self.report)
        records = [
            replace(record, result=result, entry=replace(record.entry, subject=None))
            for record, result in zip(self.records, report.images, strict=True)
        ]
        return replace(self, report=report, records=records)

    def __repr__(self) -> str:
        return f"<Audit: {self.report.headline}>"

    def _repr_html_(self) -> str:
        # In a frame of its own, so that its styles leave the notebook's alone.
        html = escape(_page(self, pictures=False))
        return f'<iframe sandbox srcdoc="{html}" style="width:100%;height:40rem;border:0"></iframe>'


def _page(audit: Audit, pictures: bool) -> str:
    """It names every file that is not ok, and shows a few images, which it reads again."""
    report, guard, records, bars = audit.report, audit.guard, audit.records, audit.palettes
    odd_first = sorted(
        report.site.folders.items(), key=lambda item: item[1].verdicts.get("ok", 0) / item[1].images
    )
    return render_page(
        str(__package__),
        "report.html",
        report.made_at,
        report=report,
        pictures=pictures,
        bars=bars,
        folders=odd_first[:_LISTED],
        not_ok=_by_kind(report.images),
        unread=[item for item in report.skipped if item.unread],
        skipped=[item for item in report.skipped if not item.unread],
        most_listed=_LISTED,
        cases=[_case(guard, record) if pictures else _Case(record.result) for record in _worst(records)],
        scene=_scene(guard, records, [bars[name] for name in report.palettes]) if pictures else None,
    )


def _by_kind(results: Sequence[Result]) -> dict[str, dict[str, list[Result]]]:
    """Those that are not ok, the commonest kind first: by verdict and reasons, and then by their warning."""
    words = {"mismatch": "repaired", "unknown": "withheld", "unreadable": "unreadable"}
    kinds: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in (result for result in results if result.verdict != "ok"):
        reasons = "; ".join(FINDINGS[reason] for reason in result.reasons)
        kind = f"{words[result.verdict]}: {reasons}" if reasons else words[result.verdict]
        # The warnings of these differ in little but their figures, and the kind says the rest.
        alike = result.verdict == "mismatch" or "uncertain" in result.reasons
        kinds[kind]["" if alike else str(result.warning)].append(result)
    return dict(sorted(kinds.items(), key=lambda kind: -sum(map(len, kind[1].values()))))


def _images_csv(report: Report, records: Sequence[Audited]) -> str:
    names = list(report.palettes)
    # Of two classes, `probability` says all.
    classes = report.model.classes if report.model and len(report.model.classes) > 2 else []
    header = [*_COLUMNS, "label", "subject", "reasons", "unrecovered", "min_c", "mean_c", "max_c", "warning"]

    def row(record: Audited) -> list[object]:
        result, degrees = record.result, record.result.celsius
        return [
            *(getattr(result, column) for column in _COLUMNS),
            *(record.entry.label, record.entry.subject, " ".join(result.reasons), result.unrecovered),
            *((degrees.min, degrees.mean, degrees.max) if degrees else (None,) * 3),
            result.warning,
            *((result.by_palette or {}).get(name) for name in names),
            *((result.probabilities or {}).get(name) for name in classes),
        ]

    header += [*(f"probability_in_{name}" for name in names), *(f"probability_of_{name}" for name in classes)]
    return csv_text(header, map(row, records))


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
        frames = guard.site.frames(record.entry.file.location)
        return next(islice(frames, record.result.frame or 0, None), None)
    except UnreadableError:
        return None  # It has gone since. Its result stands, without a picture.


def _case(guard: Guard, record: Audited) -> _Case:
    if not (frame := _reread(guard, record)):
        return _Case(record.result)
    recipe = guard.model.metadata.recipe if guard.model else Recipe(palette=get_palette("white_hot"))
    palette, celsius = recipe.palette, frame.celsius
    received = frame.picture
    if received is None and celsius is not None:
        received = paint(Scaling().levels(celsius), get_palette("white_hot"))
    levels = guard.examine(frame, "").repaired
    return _Case(
        record.result,
        None if received is None else embedded(received),
        None if levels is None else embedded(paint(levels, palette)),
        has_picture=frame.picture is not None,
    )


def _scene(guard: Guard, records: Sequence[Audited], palettes: Sequence[Palette]) -> dict[str, object] | None:
    """The positive image that the palette sways most; one with a mask, if any has one."""

    def telling(record: Audited) -> tuple[object, ...]:
        result, scores = record.result, list((record.result.by_palette or {}).values())
        positive = bool(guard.model and result.prediction in guard.model.metadata.decision.positives)
        return record.mask_overlap is not None, positive, result.verdict == "ok", max(scores) - min(scores)

    rendered = [record for record in records if record.result.by_palette]
    if not rendered or not guard.model:
        return None
    record = max(rendered, key=telling)
    frame = _reread(guard, record)
    if not frame or (levels := (again := guard.examine(frame, "")).repaired) is None:
        return None
    by_name = again.in_palettes(palettes)
    predictions = [by_name[palette.name] for palette in palettes]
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
