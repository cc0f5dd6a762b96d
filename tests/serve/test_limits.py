"""The server under load and under bad clients, its token, and the life of its process."""

import contextlib
import io
import signal
import socket
import tempfile
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from commands import assert_refused, command
from servers import PATIENCE, celsius, eventually, head, picture, serving, serving_command, status_from

from palette_audit import Model, PaletteAuditError, guard
from palette_audit.cli.serve import serve_palette
from palette_audit.models.model import DEMO_MODEL
from palette_audit.serve.app import Service
from palette_audit.serve.http.access import TOKEN_VARIABLE
from palette_audit.serve.http.limits import MB


@pytest.fixture(scope="module")
def server():
    with serving(upload=MB // 4, queue=12) as running:
        yield running


@pytest.fixture
def released(monkeypatch):
    """Until it is set, the model keeps its workers."""
    event, predict = threading.Event(), Model.predict
    monkeypatch.setattr(Model, "predict", lambda *given: event.wait(PATIENCE) and predict(*given))
    yield event
    event.set()


def test_past_the_queue_each_request_gets_its_own_answer_or_503(server, demo_model, released):
    files = [picture(number=number) for number in range(16)]
    with ThreadPoolExecutor(32) as clients:
        asked = [clients.submit(server.post, files[n % 16], name=str(n)) for n in range(32)]
        eventually(lambda: sum(each.done() for each in asked) == 32 - 14)
        assert server.client.get("/healthz").json() == {"ready": True}
        assert server.metric("palette_audit_in_flight") == 14
        assert server.client.post("/predict", content=iter([files[0]])).status_code == 503
        assert server.post(bytes(MB)).status_code == 413
        released.set()
    answers = [each.result() for each in asked]
    assert sorted(answer.status_code for answer in answers) == [200] * 14 + [503] * 18
    for n, answer in enumerate(answers):
        if answer.status_code == 503:
            assert answer.headers["Retry-After"] == "1"
        else:
            assert answer.json()["path"] == str(n)
            assert answer.json()["probability"] == pytest.approx(guard(files[n % 16], demo_model).probability)


def test_the_queue_is_bounded_in_bytes_too(server, released):
    padded = picture().ljust(MB // 4 - 1000, b"\0")
    with ThreadPoolExecutor(10) as clients:
        asked = [clients.submit(server.post, padded) for _ in range(8)]
        eventually(lambda: server.metric("palette_audit_in_flight") == 8)
        assert server.post(padded).status_code == 503
        released.set()
    assert {each.result().status_code for each in asked} == {200}


def test_an_oversize_body_is_refused_before_its_end(server):
    chunk = b"10000\r\n" + bytes(0x10000) + b"\r\n"
    for start in (head(10**12), head(10**12, more="Expect: 100-continue\r\n"), head() + chunk * 5):
        with server.begin(start) as connection:
            assert status_from(connection) == 413
    assert server.client.post("/predict", content=bytes(MB // 4)).status_code == 422


def test_a_client_that_sends_everything_first_still_hears_413(server):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        opener.open(f"{server.url}/predict", bytes(20 * MB))
    with refusal.value:
        assert (refusal.value.code, b"0.25 MB" in refusal.value.read()) == (413, True)


def test_cut_and_stalled_uploads_harm_no_other_request(server):
    images = server.metric("palette_audit_images_total")
    server.begin(head(len(picture()) + 1) + picture()).close()
    with contextlib.ExitStack() as stack:
        # More of them than the queue has places, and with more bytes than the server holds.
        stalled = [stack.enter_context(server.begin(head(MB // 4) + bytes(MB // 4 - 1))) for _ in range(20)]
        stack.enter_context(server.begin(b"POST /pre"))
        assert status_from(stalled[0]) == 503
        assert server.post(picture()).status_code == 200
    assert server.metric("palette_audit_images_total") == images + 1


def is_dropped(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_a_stalled_client_is_dropped():
    with (
        serving(timeout=1) as server,
        server.begin(head(100) + b"1,2") as in_body,
        server.begin(b"POST /predict HTTP/1.1\r\nHo") as in_headers,
        server.begin(b"") as silent,
    ):
        assert status_from(in_body) == 408
        assert is_dropped(in_headers) and is_dropped(silent)


def test_endless_headers_are_cut_off(server):
    with server.begin(b"POST /predict HTTP/1.1\r\nX: ") as connection, pytest.raises(ConnectionError):
        connection.sendall(b"x" * 32 * MB)


def test_a_failure_is_logged_without_its_message(server, monkeypatch, caplog):
    secret = "patient-" + "7"

    def fail(*_):
        raise ValueError(secret)

    monkeypatch.setattr(Model, "predict", fail)
    answer = server.post(picture())
    assert answer.status_code == 500
    assert "ValueError" in caplog.text and "in fail" in caplog.text
    assert secret not in caplog.text + answer.text


def test_a_large_form_never_touches_the_disk(monkeypatch, tmp_path):
    np.save(file := io.BytesIO(), np.kron(celsius(), np.ones((4, 4))))
    assert len(file.getvalue()) > 2 * MB
    with serving() as server:
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
        assert server.post(file.getvalue()).status_code == 200


def test_the_token_guards_all_but_health_and_the_pages():
    with serving(token="s3cret") as server:
        paths = server.client.get("/openapi.json").json()["paths"]
        for wrong in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": b"Bearer \xff"}):
            answered = {
                path
                for path, methods in paths.items()
                for method in methods
                if server.client.request(
                    method, path.format(name="demo", version=1), headers=wrong
                ).status_code
                != 401
            }
            assert answered == {"/healthz", "/v2/health/live", "/v2/health/ready"}
        with server.begin(head(1000)) as before_the_body:
            assert status_from(before_the_body) == 401
        server.client.headers["Authorization"] = "Bearer s3cret"
        assert server.post(picture()).status_code == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "::", "192.0.2.1"])
@pytest.mark.parametrize(("token", "anonymous"), [("", False), (" ", False), ("s3cret", False), ("", True)])
def test_beyond_loopback_needs_a_token_or_leave(monkeypatch, host, token, anonymous):
    def never_bind(*_, **__):
        raise OSError("it would have listened")

    monkeypatch.setattr(socket, "create_server", never_bind)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    allowed = token.strip() or anonymous
    with pytest.raises(PaletteAuditError, match="would have listened" if allowed else "--allow-anonymous"):
        serve_palette([DEMO_MODEL], host=host, allow_anonymous=anonymous)


def test_a_server_needs_a_model():
    with pytest.raises(PaletteAuditError, match="needs a model"):
        Service.load([])


def test_the_command_says_why_it_cannot_start(server, tmp_path):
    assert_refused(command("serve-palette", DEMO_MODEL, "--port", server.address[1]), "in use", "--port")
    assert_refused(command("serve-palette", tmp_path / "absent.onnx", "--port", 0), "absent.onnx")


def test_the_command_runs_without_torch_logs_no_upload_and_finishes_on_sigterm(tmp_path):
    for heavy in ("torch", "timm", "sklearn"):
        (tmp_path / f"{heavy}.py").write_text("raise SystemExit('the plain install lacks this')")
    options = ("--on-mismatch", "reject", "--max-upload", 1, "--site-range", "20:36")
    with serving_command(
        DEMO_MODEL, *options, PYTHONPATH=str(tmp_path), **{TOKEN_VARIABLE: "s3cret"}
    ) as server:
        assert server.post(picture()).status_code == 401
        server.client.headers["Authorization"] = "Bearer s3cret"
        assert server.post(picture("rainbow"), name="patient-7", pictures=True).status_code == 422
        assert server.post(b"patient-7,x", "/audit", "patient-7").status_code == 422
        assert server.post(bytes(MB), model="demo").status_code == 413
        malformed = {"Content-Type": "multipart/form-data; boundary=b"}
        assert server.client.post("/predict", content=b"--b\r\npatient 7", headers=malformed).is_client_error

        more = "Authorization: Bearer s3cret\r\nExpect: 100-continue\r\n"
        with server.begin(head(len(picture()), more=more)) as in_flight:
            assert status_from(in_flight) == 100
            server.process.send_signal(signal.SIGTERM)

            def is_closed():
                with socket.socket() as probe:
                    return probe.connect_ex(server.address) != 0

            eventually(is_closed)
            in_flight.sendall(picture())
            assert status_from(in_flight) == 200
        assert server.process.wait(PATIENCE) == 0
        assert server.process.stdout.read() == ""
