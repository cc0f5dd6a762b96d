"""Fetching a network's weights."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from palette_audit.models.networks import build
from palette_audit.support.errors import PaletteAuditError


def test_a_mirror_is_asked_however_long_its_site_would_wait(monkeypatch, tmp_path):
    asked = []

    class EmptyMirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), EmptyMirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
        with pytest.raises(PaletteAuditError, match=r"could not be fetched.*--weights FILE"):
            build("mobilenetv2")
        server.shutdown()
    assert asked[0] == "/timm/mobilenetv2_100.ra_in1k/main/model.safetensors"
