"""serve-palette beside the heaviest uploads that its limits allow.

    python -m benchmarks.speed.heavy

Four clients keep sending one kind of upload to a server with two workers, while a fifth sends a small
picture. Then the four leave, and the next kind follows. At last the server gets SIGTERM under load. The exit
status is 1 if a small request took over 5 s or got neither 200 nor 503, or the server outlived its timeout.
"""

import asyncio
import io
import sys
import time
import zipfile
from collections import Counter
from contextlib import suppress

import cv2
import numpy as np
import openpyxl
import psutil
import tifffile

from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import phantoms
from palette_audit.thermal.recipe import Scaling
from palette_audit.thermal.simulate import Drawing

from .traffic import connection, serve_palette, upload

CLIENTS, SECONDS, TIMEOUT = 4, 5, 20
SCENE = phantoms(1, seed=7, views=1)[0].celsius


def jpeg(side):
    return Drawing(get_palette("arctic"), 60).encoded(
        Scaling().levels(cv2.resize(SCENE, (side, side))), False
    )


def workbook(megabytes):
    """Its cells state no place, which takes the slow reader."""
    openpyxl.Workbook().save(empty := io.BytesIO())
    rows = (b"<row>" + b"<c><v>30</v></c>" * 2000 + b"</row>") * (megabytes * 32)
    with (
        zipfile.ZipFile(empty) as source,
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as made,
    ):
        for name in source.namelist():
            start, found, _ = (xml := source.read(name)).partition(b"<sheetData")
            made.writestr(name, start + b"<sheetData>" + rows + b"</sheetData></worksheet>" if found else xml)
    return file.getvalue()


def text(megabytes):
    return ("30,1 °C;31,2 °C;" * 700 + "\n").encode() * (megabytes * 2**20 // 12_601)


def sequence(frames, side):
    counts = ((cv2.resize(SCENE, (side, side)) + 273.15) * 10).astype(np.uint16) * 10
    tifffile.imwrite(file := io.BytesIO(), [counts] * frames, compression="zlib", photometric="minisblack")
    return file.getvalue()


KINDS = {
    "Text of 11 MB, with a unit in each cell": lambda: text(11),
    "A workbook that unpacks to 11 MB": lambda: workbook(11),
    "A JPEG of 1400×1400": lambda: jpeg(1400),
    "Text of 31 MB, with a unit in each cell": lambda: text(31),
    "100 frames of 700×700": lambda: sequence(100, 700),
    "A JPEG of 5000×5000": lambda: jpeg(5000),
    "A workbook that unpacks to 127 MB": lambda: workbook(127),
}


async def keep_sending(port, request):
    with suppress(OSError, EOFError):
        while True:
            async with connection(port) as ask:
                if (await ask(request))[0] == 503:
                    await asyncio.sleep(1)


async def beside(port, content, meanwhile):
    clients = [
        asyncio.create_task(keep_sending(port, upload("/audit", "heavy", content))) for _ in range(CLIENTS)
    ]
    try:
        return await meanwhile
    finally:
        for client in clients:
            client.cancel()


async def small_requests(port):
    request, statuses, slowest = upload("/predict", "small", jpeg(160)), Counter(), 0.0
    end = time.monotonic() + SECONDS
    async with connection(port) as ask:
        while time.monotonic() < end:
            await asyncio.sleep(0.1)
            sent = time.monotonic()
            statuses[(await ask(request))[0]] += 1
            slowest = max(slowest, time.monotonic() - sent)
    return statuses, slowest


async def seconds_to_end(process):
    await asyncio.sleep(1)
    sent = time.monotonic()
    process.terminate()
    while process.status() != psutil.STATUS_ZOMBIE:
        await asyncio.sleep(0.05)
    return time.monotonic() - sent


def main():
    failed = False
    print("| Beside four of | Small requests, by status | Slowest, s |\n|---|---|---|")
    with serve_palette(DEMO_MODEL, "--workers", 2, "--timeout", TIMEOUT) as (port, process):
        for name, make in KINDS.items():
            statuses, slowest = asyncio.run(beside(port, content := make(), small_requests(port)))
            print(f"| {name} | {dict(statuses)} | {slowest:.2f} |", flush=True)
            failed |= slowest > 5 or not statuses.keys() <= {200, 503}
        ended = asyncio.run(beside(port, content, seconds_to_end(process)))
    print(f"\nSIGTERM ended the server in {ended:.1f} s, with a timeout of {TIMEOUT} s.")
    sys.exit(failed or ended > TIMEOUT)


main()
