"""The endpoint that a team would write by itself, with no guard.

    python -m benchmarks.peers.serving ARCH SIDE

Its weights are random, which costs the same time.
"""

import io
import socket
import sys

import timm
import torch
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image
from torchvision import transforms

from palette_audit.models.networks import timm_name

network = timm.create_model(timm_name(sys.argv[1]), num_classes=2).eval()
prepare = transforms.Compose(
    [
        transforms.Resize((int(sys.argv[2]),) * 2),
        transforms.ToTensor(),
        transforms.Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"]),
    ]
)
app = FastAPI()


@torch.inference_mode()
def predict(content):
    image = prepare(Image.open(io.BytesIO(content)).convert("RGB"))
    return {"probability": network(image[None]).softmax(1)[0, 1].item()}


@app.post("/threads")
def in_the_thread_pool(file: UploadFile):
    return predict(file.file.read())


@app.post("/loop")
async def on_the_event_loop(file: UploadFile):
    return predict(await file.read())


listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"Ready at http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
