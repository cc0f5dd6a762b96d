"""Servers to measure, and an HTTP client light enough to share the cores with them."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import psutil

from .processes import installed

HOST = "127.0.0.1"


def serve_palette(*arguments):
    return _running(installed("serve-palette"), *arguments, "--port", 0)


def torch_peer(*arguments):
    return _running(sys.executable, "-m", "benchmarks.peers.serving", *arguments)


@contextmanager
def _running(*command):
    """Its port, and its process."""
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            said = []
            while not (line := process.stderr.readline()).startswith("Ready at"):
                if not line:
                    sys.exit("".join(said))
                said.append(line)
            yield int(line.rpartition(":")[2]), psutil.Process(process.pid)
        finally:
            process.terminate()


def upload(route, name, content):
    """The bytes of a whole multipart request."""
    boundary = "0b5e55ed0b5e55ed0b5e55ed"
    part = f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="{name}"\r\n\r\n'
    body = part.encode() + content + f"\r\n--{boundary}--\r\n".encode()
    kind = f"Content-Type: multipart/form-data; boundary={boundary}"
    return (
        f"POST {route} HTTP/1.1\r\nHost: {HOST}\r\n{kind}\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        + body
    )


@asynccontextmanager
async def connection(port):
    """A function that sends a request's bytes, and gives the answer's status and body."""
    reader, writer = await asyncio.open_connection(HOST, port)

    async def ask(request):
        writer.write(request)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.partition(b"content-length:")[2].split()[0])
        return int(head.split()[1]), await reader.readexactly(length)

    try:
        yield ask
    finally:
        writer.transport.abort()


async def closed_loop(port, requests, clients, seconds):
    """Each client sends its next request once it has an answer. Gives requests a second, and latencies."""
    clock, latencies = asyncio.get_running_loop().time, []
    start = clock()

    async def client(turn):
        async with connection(port) as ask:
            while (sent := clock()) < start + seconds:
                status, body = await ask(requests[(turn := turn + 1) % len(requests)])
                if status != 200:
                    raise RuntimeError(f"{status}: {body}")
                latencies.append(clock() - sent)

    await asyncio.gather(*map(client, range(clients)))
    return len(latencies) / (clock() - start), latencies
