"""serve-palette at ten times the load that it can carry.

    python -m benchmarks.speed.overload [--answers N]

Requests arrive on a clock, whether or not earlier ones are answered, until N have had a prediction. All the
while other clients cut their uploads, stall, and send too much. The exit status is 1 if any request got
something other than its own answer or a 503, if `/healthz` took a second, or if memory grew by a tenth.
"""

import argparse
import asyncio
import json
import math
import sys
from collections import Counter
from contextlib import AsyncExitStack, suppress
from itertools import count

import numpy as np
import uvloop

from palette_audit import Model, guard
from palette_audit.models.model import DEMO_MODEL
from palette_audit.thermal.palettes import PAPER_PALETTES
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import phantoms
from palette_audit.thermal.recipe import Scaling
from palette_audit.thermal.simulate import Drawing

from .traffic import HOST, closed_loop, connection, serve_palette, upload

TIMES = 10
MB = 2**20


def cases():
    """640×480 JPEGs as requests, each with the result that the guard gives it without any server."""
    model, made = Model.load(DEMO_MODEL), []
    for number, phantom in enumerate(phantoms(40, seed=7, views=1, shape=(480, 640))):
        drawing = Drawing(get_palette(PAPER_PALETTES[number % 5]), 85)
        file = drawing.encoded(Scaling().levels(phantom.celsius), False)
        result = guard(file, model).model_dump(mode="json") | {"path": f"{number}.jpg"}
        if result["probability"] is not None:
            made.append((upload("/predict", result["path"], file), result))
    return made


def is_right(body, result):
    answer = json.loads(body)
    close = math.isclose(answer["probability"], result["probability"], abs_tol=1e-6)
    return close and answer | {"probability": None} == result | {"probability": None}


async def misbehave(port, tally):
    def start(length):
        return f"POST /predict HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {length}\r\n\r\n".encode()

    async def stall(data, seconds):
        async with connection(port) as ask:
            with suppress(TimeoutError):
                await asyncio.wait_for(ask(data), seconds)

    chunked = f"POST /predict HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\n\r\n{3 * MB:x}\r\n"
    async with asyncio.TaskGroup() as group:
        while True:
            group.create_task(stall(start(MB) + bytes(MB // 2), 0.05))
            group.create_task(stall(start(MB) + bytes(1000), 20))
            group.create_task(stall(b"POST /pre", 20))
            for request in (start(10**10), chunked.encode() + bytes(3 * MB)):
                async with connection(port) as ask:
                    tally["oversize", (await ask(request))[0]] += 1
            tally["rounds"] += 1
            await asyncio.sleep(0.5)


async def watch_health(port, waits):
    clock = asyncio.get_running_loop().time
    while True:
        start = clock()
        async with connection(port) as ask:
            status, _ = await ask(f"GET /healthz HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        waits.append(clock() - start if status == 200 else math.inf)
        await asyncio.sleep(0.1)


async def flood(port, process, made, rate, answers):
    clock, tally, waits, memory, idle = asyncio.get_running_loop().time, Counter(), [], [], []

    async def one(stack, request, result):
        try:
            ask = idle.pop() if idle else await stack.enter_async_context(connection(port))
            status, body = await ask(request)
        except OSError, EOFError:
            tally["other"] += 1
            return
        idle.append(ask)
        outcome = (
            "busy" if status == 503 else "right" if status == 200 and is_right(body, result) else "other"
        )
        tally[outcome] += 1
        if outcome == "right" and tally["right"] % (answers // 100) == 0:
            memory.append(process.memory_info().rss / MB)

    beside = [asyncio.create_task(misbehave(port, tally)), asyncio.create_task(watch_health(port, waits))]
    start = clock()
    async with AsyncExitStack() as stack, asyncio.TaskGroup() as group:
        for sent in count():
            if tally["right"] >= answers or tally["other"] >= answers:
                break
            group.create_task(one(stack, *made[sent % len(made)]))
            if (early := start + sent / rate - clock()) > 0:
                await asyncio.sleep(max(early, 0.01))
        seconds = clock() - start
    for task in beside:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
    return sent, seconds, tally, waits, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=10_000)
    answers, made = parser.parse_args().answers, cases()
    with serve_palette(DEMO_MODEL, "--max-upload", 2) as (port, process):
        capacity, _ = uvloop.run(closed_loop(port, [request for request, _ in made], 16, 4))
        sent, seconds, tally, waits, memory = uvloop.run(
            flood(port, process, made, TIMES * capacity, answers)
        )
    fifths = [np.median(part) for part in np.array_split(memory, 5)]
    rows = {
        "Capacity at 16 clients": f"{capacity:.0f} a second",
        "Offered": f"{sent:,} in {seconds:.0f} s, {sent / seconds / capacity:.1f}× capacity",
        "Their own right answer": f"{tally['right']:,}, {tally['right'] / seconds:.0f} a second",
        "503": f"{tally['busy']:,}",
        "Anything else": tally["other"],
        "Cut, stalled and oversize beside them": f"{5 * tally['rounds']:,}",
        "Oversize bodies that got 413": f"{tally['oversize', 413]} of {2 * tally['rounds']}",
        "`/healthz`, median and slowest": f"{np.median(waits) * 1000:.0f} and {max(waits) * 1000:.0f} ms",
        "Resident MB in each fifth of the run": ", ".join(f"{each:.0f}" for each in fifths),
    }
    print(
        "| Under overload | |\n|---|---|",
        *(f"| {name} | {value} |" for name, value in rows.items()),
        sep="\n",
    )
    sys.exit(bool(tally["other"] or max(waits) >= 1 or fifths[-1] > 1.1 * fifths[0]))


main()
