"""Real servers on loopback, and files and models to give them."""

import io
import os
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import httpx
import numpy as np
import onnx
import openpyxl
import tifffile
from commands import path_of
from prometheus_client.parser import text_string_to_metric_families

from palette_audit import guard
from palette_audit.models.model import DEMO_MODEL, Model
from palette_audit.models.seal import sealed
from palette_audit.serve.app import create_app
from palette_audit.serve.http.access import TOKEN_VARIABLE, listen
from palette_audit.serve.http.limits import Limits
from palette_audit.serve.http.server import http_server
from palette_audit.serve.roster import Roster
from palette_audit.serve.service import Service
from palette_audit.thermal.palettes.tables import get_palette
from palette_audit.thermal.phantoms import phantoms
from palette_audit.thermal.recipe import Scaling
from palette_audit.thermal.simulate import Drawing
from palette_audit.thermal.site import Site

PATIENCE = 60


@dataclass
class Server:
    client: httpx.Client
    process: subprocess.Popen | None = None
    said: str = ""
    """What the command printed until it was ready."""

    @property
    def url(self):
        return str(self.client.base_url).rstrip("/")

    @property
    def address(self):
        return self.client.base_url.host, self.client.base_url.port

    def post(self, content, route="/predict", name="image", **query):
        return self.client.post(route, files={"file": (name, content)}, params=query)

    def visit(self, *contents, **query):
        files = [("file", (f"view {number}", content)) for number, content in enumerate(contents)]
        return self.client.post("/subject", files=files, params=query)

    def metric(self, name, **labels):
        """The sum over the series that have these labels."""
        samples = (
            s for f in text_string_to_metric_families(self.client.get("/metrics").text) for s in f.samples
        )
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def begin(self, data):
        """A connection that has sent `data`, and no more."""
        connection = socket.create_connection(self.address, timeout=PATIENCE)
        connection.sendall(data)
        return connection


def _client(url):
    return httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False, verify=False)


@contextmanager
def serving(*models, site=None, on_mismatch="repair", token=None, **limits):
    """On a thread of this process, which saves the imports. By default it serves the demo model."""
    limits = Limits(**{"workers": 2, "wait": PATIENCE} | limits)
    service = Service(
        Roster.load(models or [DEMO_MODEL], limits.workers), site or Site(), on_mismatch, limits
    )
    server = http_server(create_app(service, token), limits)
    with (
        listen("127.0.0.1", 0, False) as listener,
        _client(f"http://127.0.0.1:{listener.getsockname()[1]}") as client,
    ):
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            client.get("/healthz").raise_for_status()
            yield Server(client)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving_command(*arguments, **environment):
    """The installed command, on a free port."""
    with subprocess.Popen(
        [path_of("serve-palette"), *map(str, arguments), "--port", "0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=os.environ | {TOKEN_VARIABLE: ""} | environment,
    ) as process:
        try:
            said = []
            for line in process.stdout:
                said.append(line)
                if line.startswith("Ready at"):
                    break
            assert said[-1].startswith("Ready at http://127.0.0.1:"), said
            with _client(said[-1].split()[-1]) as client:
                yield Server(client, process, "".join(said))
        finally:
            process.terminate()


def head(length=None, route="/predict", more=""):
    """A request up to its body, which is chunked where it has no `length`."""
    framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
    return f"POST {route} HTTP/1.1\r\nHost: test\r\n{framing}\r\n{more}\r\n".encode()


def status_from(connection):
    with connection.makefile("rb") as answer:
        return int(answer.readline().split()[1])


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@cache
def celsius(number=1):
    return phantoms(16, seed=7, views=1)[number].celsius


@cache
def views(label):
    """Frames whose class the demo model is sure of."""
    model, frames = Model.load(DEMO_MODEL), [each.celsius for each in phantoms(16, seed=7, views=1)]
    ranked = sorted(frames, key=lambda frame: guard(frame, model).probability, reverse=label == "inflamed")
    return ranked[:4]


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def workbook(*frames):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for frame in frames:
        sheet = book.create_sheet()
        for row in frame.astype(float).round(2).tolist():
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def cut_sequence(*frames):
    """A TIFF whose last page lacks its end."""
    with tifffile.TiffWriter(file := io.BytesIO()) as tiff:
        for frame in frames:
            tiff.write(frame.astype(np.float32), metadata=None)
    return file.getvalue()[:-5000]


def picture(palette="ironbow", number=1, **drawing):
    return Drawing(get_palette(palette), **drawing).encoded(Scaling().levels(celsius(number)), False)


def variant(path, palette="ironbow", **changes):
    """The demo model's weights under other metadata, without the calibration that would find them out."""
    metadata = Model.load(DEMO_MODEL).metadata
    recipe = metadata.recipe.model_copy(update={"palette": get_palette(palette)})
    changes = {"recipe": recipe, "accepted_palettes": (palette,), "calibration": None} | changes
    path.write_bytes(sealed(onnx.load(DEMO_MODEL), metadata.model_copy(update=changes).properties()))
    return path
