"""Uploads that take much work: they hold no one else up, and their work ends when nobody waits for it."""

import io
import shutil
import signal
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from PIL import Image
from servers import (
    PATIENCE,
    celsius,
    eventually,
    head,
    npy,
    picture,
    serving,
    serving_command,
    status_from,
    workbook,
)

from palette_audit import Model, Site, guard
from palette_audit.models.model import DEMO_MODEL


@pytest.fixture(scope="module")
def slow_workbook():
    """Small as a file, with cells that state no place, so that it takes the slow reader a minute or so."""
    rows = b"<row>" + b"<c><v>30</v></c>" * 2000 + b"</row>"
    source, file = zipfile.ZipFile(io.BytesIO(workbook(celsius()[:8, :8]))), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as made:
        for name in source.namelist():
            start, found, _ = (xml := source.read(name)).partition(b"<sheetData>")
            made.writestr(name, start + found + rows * 3500 + b"</sheetData></worksheet>" if found else xml)
    return file.getvalue()


@pytest.fixture
def workers():
    """Lists the worker processes that have begun since the test did."""
    earlier = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - earlier


def test_heavy_requests_get_the_same_answers_from_a_process(tmp_path, workers, demo_model):
    model = shutil.copy(DEMO_MODEL, tmp_path / "gone.onnx")
    with serving(model, site=Site.parse(units="F")) as server:
        model.unlink()
        frames = [celsius(number % 16) * 1.8 + 32 for number in range(17)]
        light = server.post(npy(frames[:16])).json()["frames"]
        assert not workers()
        heavy = server.post(npy(frames), site="north").json()["frames"]
        assert [f["probability"] for f in heavy[:16]] == pytest.approx(
            [f["probability"] for f in light], abs=1e-6
        )
        assert server.metric("palette_audit_images_total", site="north") == 17
        (first,) = workers()

        first.kill()
        eventually(lambda: (first.status(), first.num_threads()) == (psutil.STATUS_ZOMBIE, 1))
        Image.fromarray(np.zeros((1500, 1500), np.uint8)).save(large := io.BytesIO(), "PNG")
        assert server.post(large.getvalue()).json()["verdict"] == guard(large.getvalue(), demo_model).verdict
        assert len(workers() - {first}) == 1


def test_heavy_uploads_hold_no_one_up_and_end_with_their_clients(slow_workbook, workers):
    with serving(queue=16) as server:
        clients = [server.begin(head(len(slow_workbook)) + slow_workbook) for _ in range(3)]
        eventually(lambda: workers() and server.metric("palette_audit_in_flight") == 3)
        assert server.post(picture()).status_code == 200
        assert server.post(slow_workbook).status_code == 503
        assert (len(workers()), server.metric("palette_audit_in_flight")) == (1, 3)
        for client in clients:
            client.close()
        eventually(lambda: not workers() and not server.metric("palette_audit_in_flight"))
        assert server.metric("palette_audit_requests_total", status="499") == 3
        assert server.metric("palette_audit_images_total") == 1


def test_work_past_the_timeout_is_ended(slow_workbook, workers):
    with serving(timeout=2) as server:
        answer = server.post(slow_workbook)
        assert (answer.status_code, "--timeout" in answer.json()["error"]) == (413, True)
        eventually(lambda: not workers())


def test_a_request_does_not_wait_long_and_a_light_one_ends_with_its_client(monkeypatch):
    with serving(workers=1, wait=0.2) as server, ThreadPoolExecutor() as clients:
        calls, released, predict = [], threading.Event(), Model.predict
        monkeypatch.setattr(
            Model, "predict", lambda *given: calls.append(1) or (released.wait(PATIENCE) and predict(*given))
        )
        frames = npy([celsius()] * 10)
        with server.begin(head(len(frames)) + frames):
            eventually(lambda: calls)
            assert clients.submit(server.post, picture()).result().status_code == 503
        eventually(lambda: not server.metric("palette_audit_in_flight"))
        released.set()
        eventually(lambda: server.post(b"").status_code == 422)
        assert len(calls) == 1


def test_sigterm_ends_the_server_and_its_workers_beside_a_heavy_upload(slow_workbook):
    with (
        serving_command(DEMO_MODEL, "--timeout", 4) as server,
        server.begin(head(len(slow_workbook)) + slow_workbook) as client,
    ):
        children = psutil.Process(server.process.pid).children
        eventually(children)
        (worker,) = children()
        server.process.send_signal(signal.SIGTERM)
        assert status_from(client) in (413, 503)
        assert server.process.wait(PATIENCE) == 0
        assert not worker.is_running()
        assert "Traceback" not in server.process.stdout.read()
