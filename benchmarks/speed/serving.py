"""serve-palette beside a plain FastAPI and torch endpoint.

    python -m benchmarks.speed.serving M.onnx... [--seconds N]

The models are of `rooms`, and the requests are such frames as 640×480 JPEGs. The peer is measured with a
`def` and with an `async def` route, and the faster one counts. The guard's share is the server's CPU time
that goes on identifying, inverting and checking: the work for which the peer has no counterpart.
"""

import argparse
import asyncio
import time

import numpy as np
from cameras import feet_in_rooms
from scenes import draw, saved

from palette_audit.audit.guard.examine import Guard
from palette_audit.models.model import Model
from palette_audit.models.runtime import open_session
from palette_audit.support.parallel import usable_cores
from palette_audit.thermal.readers import read

from .traffic import closed_loop, serve_palette, torch_peer, upload

FRAMES = 32
BATCH = 8


def jpegs(guard, rows, palette):
    """Only those that get a prediction, so that every request does all the work."""
    files = [saved(draw(row["celsius"], palette), 90) for row in rows]
    return [file for file in files if guard.examine(read(file), "").result.prediction]


def guard_seconds(guard, files):
    pictures = [read(file).picture for file in files]
    metadata = guard.model.metadata
    scaling, start = metadata.recipe.scaling, time.thread_time()
    for picture in pictures:
        specimen = guard.repairer.of_picture(picture).specimen(scaling)
        metadata.calibration.resolution.measure(specimen, scaling.masked)
    return (time.thread_time() - start) / len(files)


def measure(server, route, files, clients, seconds):
    """Requests a second, p50 and p99 in ms, and the server's CPU seconds a request."""
    port, process = server
    requests = [upload(route, "foot.jpg", file) for file in files]
    asyncio.run(closed_loop(port, requests, clients, seconds / 8))
    before = sum(process.cpu_times()[:2])
    rate, latencies = asyncio.run(closed_loop(port, requests, clients, seconds))
    cpu = (sum(process.cpu_times()[:2]) - before) / len(latencies)
    return rate, *np.percentile(latencies, [50, 99]) * 1000, cpu


def batching(model):
    """Images a CPU second, alone and in batches."""
    session = open_session(str(model.path), 1)
    images = np.random.default_rng(0).integers(0, 256, (BATCH, 3, *model.metadata.recipe.size), np.uint8)
    rates = {1: [], BATCH: []}
    for _ in range(6):
        for size, found in rates.items():
            start = time.process_time()
            for batch in np.split(images, BATCH // size):
                session.run(None, {"image": batch})
            found.append(BATCH / (time.process_time() - start))
    return [np.median(found) for found in rates.values()]


def compare(model, rows, seconds):
    guard, arch, recipe = Guard(model), model.metadata.arch, model.metadata.recipe
    own = recipe.palette.name
    sets = {palette: jpegs(guard, rows, palette) for palette in (own, "rainbow")}
    with torch_peer(arch, recipe.size[0]) as peer, serve_palette(model.path) as ours:
        for clients in (1, 16):
            plain = max(measure(peer, route, sets[own], clients, seconds) for route in ("/threads", "/loop"))
            lines = [("FastAPI and torch", plain, "")]
            for palette, files in sets.items():
                found = measure(ours, "/predict", files, clients, seconds)
                name = f"serve-palette, {len(files)} of {len(rows)} in {palette}"
                lines.append((name, found, f"{guard_seconds(guard, files) / found[3]:.0%}"))
            for name, (rate, p50, p99, cpu), share in lines:
                print(
                    f"| {arch} | {clients} | {name} | {rate:.1f} | {rate / plain[0]:.2f}× "
                    f"| {p50:.1f} | {p99:.1f} | {cpu * 1000:.1f} | {share} |",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--seconds", type=float, default=6, help="for each row")
    given = parser.parse_args()
    rows = feet_in_rooms()[: 5 * FRAMES : 5]
    models = [Model.load(path, device="cpu") for path in given.models]

    print(f"{usable_cores()} cores, shared with the clients.\n")
    print(
        "| Model | Clients | Server | Requests/s | To the peer | p50 ms | p99 ms | CPU ms | Guard's share |"
    )
    print("|---|--:|---|--:|--:|--:|--:|--:|--:|")
    for model in models:
        compare(model, rows, given.seconds)
    print(f"\n| Model | Images a CPU second, one at a time | In batches of {BATCH} |\n|---|--:|--:|")
    for model in models:
        print("| {} | {:.1f} | {:.1f} |".format(model.metadata.arch, *batching(model)))


main()
