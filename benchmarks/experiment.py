"""How soon an experiment's server answers 200 participants, who all join within one second.

Each then answers every 0.5 to 1.5 seconds, which is faster than people do, and fetches the pictures
that are new to it. The floor is the same traffic to a page that does no work.
"""

import asyncio
import json
import random
import secrets
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from brica_agents.experiments.design import find_file

PARTICIPANTS, TRIALS = 200, 30
times = defaultdict(list)


async def take_part(port, is_floor):
    await asyncio.sleep(random.random())
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def ask(kind, path, body=None):
        content = b"" if is_floor or body is None else json.dumps(body).encode()
        line = "GET /about" if is_floor else f"{'POST' if content else 'GET'} /{path}"
        head = f"{line} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
        start = time.perf_counter()
        writer.write(f"{head}content-length: {len(content)}\r\n\r\n".encode() + content)
        headers = await reader.readuntil(b"\r\n\r\n")
        assert headers.startswith(b"HTTP/1.1 200"), headers
        reply = await reader.readexactly(int(headers.split(b"content-length: ")[1].split()[0]))
        times["the floor" if is_floor else kind].append(time.perf_counter() - start)
        return json.loads(reply) if content else None

    ids = {"key": secrets.token_hex(16), "prolific_pid": secrets.token_hex(12)}
    state = await ask("joining", "join", ids | {"consents": True})
    seen = {None}
    for number in range(TRIALS):
        answer = {}
        if state:
            trial = state["trial"]
            for picture in {trial["picture"], *trial["candidates"]} - seen:
                await ask("a picture", f"pictures/{state['token']}/{picture}")
                seen.add(picture)
            response = {"comprehension": "0", "walk": "UP"}.get(trial["kind"], state["words"][0])
            answer = {"token": state["token"], "number": number, "response": response, "ms": 1000}
        await asyncio.sleep(random.uniform(0.5, 1.5))
        state = await ask("a response", "respond", answer)
    writer.close()


async def main(port):
    for is_floor in True, False:
        await asyncio.gather(*(take_part(port, is_floor) for _ in range(PARTICIPANTS)))


with TemporaryDirectory(dir=".") as folder:  # A temporary file system would not wait for a disk.
    file = Path(folder, "design.toml")
    file.write_text(find_file("example:orders").read_text().replace("chains = 20", "chains = 70"))
    command = [sys.executable, "-m", "brica_agents.cli", "experiment", "serve", file, "--port", "0"]
    with subprocess.Popen([*command, "--out", f"{folder}/out"], stdout=subprocess.PIPE) as server:
        try:
            asyncio.run(main(int(server.stdout.readline().strip(b"/\r\n").rpartition(b":")[2])))
        finally:
            server.kill()
times["all requests"] = [t for kind, own in times.items() if kind != "the floor" for t in own]
floor = np.percentile(times["the floor"], 99)
for kind, own in times.items():
    median, slow = np.percentile(own, [50, 99])
    print(f"{kind:<14}median {1e3 * median:6.1f} ms, 99% {1e3 * slow:6.1f} ms {slow / floor:6.1f}x")
