"""Scripted participants, who use an experiment's server as its page does."""

import json
import re
import secrets
import subprocess
import sys
from contextlib import contextmanager

DESIGN = {
    "chains": 1,
    "exposure_seconds": 0,
    "meanings": {"world": "attributes", "attributes": 2, "values": 3, "taught": 4},
    "conditions": {"random": {"language": "random"}},
    "training": [{"kind": "exposure"}, {"kind": "comprehension", "trials": 2}],
    "test": [{"kind": "production", "meanings": "all"}],
    "texts": {"consent": "Do you agree?"},
}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


def design_file(folder, **changes):
    path = folder / "design.toml"
    path.write_text("".join(f"{k} = {toml(v)}\n" for k, v in (DESIGN | changes).items()))
    return path


@contextmanager
def serving(file, out, port=0):
    """The server's process, its address, and that of the researcher's page."""
    command = [sys.executable, "-m", "brica_agents.cli", "experiment", "serve", file, "--out", out]
    with subprocess.Popen(
        [*command, "--port", str(port)], stdout=subprocess.PIPE, text=True
    ) as own:
        try:
            addresses = []
            while len(addresses) < 2:
                line = own.stdout.readline()
                assert line, "the server stopped"
                addresses += re.findall(r"http://\S+", line)
            yield own, *addresses
        finally:
            own.kill()


class Script:
    """It remembers what it is shown, and says the first word for a picture that is new."""

    def __init__(self, post, **ids):
        self.post = post
        self.visitor = {"key": secrets.token_hex(16), "consents": True, **ids}
        self.names = {}
        self.sent = []

    def join(self):
        self.state = self.post("join", self.visitor)
        return self

    def response(self):
        trial = self.state["trial"]
        if trial["kind"] == "exposure":
            self.names[trial["picture"]] = trial["utterance"]
        if trial["kind"] == "comprehension":
            fits = [self.names.get(own) == trial["utterance"] for own in trial["candidates"]]
            return str(fits.index(max(fits)))
        if trial["kind"] == "walk":
            return "UP"
        return trial["utterance"] or self.names.get(trial["picture"], self.state["words"][0])

    def answer(self, response=None):
        self.sent.append(self.response() if response is None else response)
        body = {key: self.state[key] for key in ("token", "number")}
        self.state = self.post("respond", body | {"response": self.sent[-1], "ms": len(self.sent)})
        return self

    def finish(self):
        while "trial" in self.state:
            self.answer()
        return self
