"""Workbooks beside openpyxl, and what a TIFF's pages cost as they grow in number.

    python -m benchmarks.speed.containers

Times are CPU time, the best of seven.
"""

import io
import time
import timeit

import numpy as np
import openpyxl
from flir_files import scene
from matrix_files import workbook
from other_files import centikelvin, tiff

from palette_audit import read_frames


def seconds(work):
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=7))


def ours(data, count):
    def work():
        assert sum(frame.error is None for frame in read_frames(data)) == count

    return seconds(work)


def workbooks():
    """A unit in the cells' format sends a sheet through openpyxl."""
    rows = scene(480, 640).tolist()
    data = workbook(rows)
    times = {
        "A plain sheet": ours(data, 1),
        "A sheet that goes through openpyxl": ours(workbook(rows, number_format='0.0" °C"'), 1),
        "openpyxl's bare values": seconds(
            lambda: list(openpyxl.load_workbook(io.BytesIO(data), read_only=True).worksheets[0].values)
        ),
    }
    print("| 640×480 | s | To the plain sheet |\n|---|---|---|")
    for name, took in times.items():
        print(f"| {name} | {took:.2f} | {took / times['A plain sheet']:.1f}× |")
    print()


def pages():
    celsius = scene(60, 80)
    rgb = np.uint8(np.dstack([celsius * 7, celsius * 5, celsius]))
    kinds = {
        "16-bit": (centikelvin(celsius), {}),
        "float, LZW": (np.float32(celsius), {"compression": "lzw"}),
        "RGB": (rgb, {"photometric": "rgb"}),
        "RGB, LZW": (rgb, {"photometric": "rgb", "compression": "lzw"}),
        "RGB, JPEG": (rgb, {"photometric": "rgb", "compression": "jpeg"}),
        "CMYK, LZW": (np.dstack([rgb, rgb[..., 0]]), {"photometric": "separated", "compression": "lzw"}),
    }
    print("| Pages of 80×60 | 200, ms | 2,000, ms | Ratio |\n|---|---|---|---|")
    for name, (page, options) in kinds.items():
        few, many = (ours(tiff(np.stack([page] * count), **options), count) for count in (200, 2000))
        print(f"| {name} | {1000 * few:.0f} | {1000 * many:.0f} | {many / few:.1f} |", flush=True)


if __name__ == "__main__":
    workbooks()
    pages()
