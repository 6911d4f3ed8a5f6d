"""Nothing is lost, and nobody sees what they should not."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from helpers import contents
from participants import DESIGN, Script, design_file, serving

from brica_agents.experiments.folder import Folder
from brica_agents.experiments.results import trial_table
from brica_agents.experiments.server import make_app, signed

PROLIFIC = {"prolific_pid": "5f1e2d3c4b5a69788796a5b4", "study_id": "study", "session_id": "first"}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Serves a design in this process, with a clock that `wait(minutes)` moves on."""
    now = [time.time()]
    monkeypatch.setattr(
        "brica_agents.experiments.folder.time", SimpleNamespace(time=lambda: now[0])
    )

    def start(**changes):
        folder = Folder.of(design_file(tmp_path, **changes), tmp_path / "out")
        client = TestClient(make_app(folder))

        def post(path, body, root="/"):
            return client.post(root + path, json=body).json()

        return SimpleNamespace(
            folder=folder,
            client=client,
            post=post,
            researcher=f"/researcher/{signed(folder, 'researcher')}/",
            join=lambda **ids: Script(post, **ids).join(),
            statuses=lambda: [row["status"] for row in folder.participants()],
            wait=lambda minutes: now.__setitem__(0, now[0] + 60 * minutes),
        )

    return start


def test_a_child_learns_what_its_parent_said(site):
    own = site(generations=2)
    parent = own.join()
    assert own.join().state == {"refusal": "wait"}
    parent.finish()
    own.join().finish()
    assert own.join().state == {"refusal": "full"}
    table = trial_table(own.folder.path)
    first, second = (table[table["generation"] == n] for n in (1, 2))
    said = first[first["stage"] == "test"].set_index("meaning")["response"]
    assert second["utterance"].tolist() == said[second["meaning"]].tolist()
    assert second["parent"].unique().tolist() == [1]
    assert first["ms"].tolist() == list(range(1, 16))
    scored = first.dropna(subset="correct")
    assert scored["correct"].tolist() == scored["taught"].tolist()


def test_conditions_are_dealt_out_evenly(site):
    own = site(chains=3, conditions={name: {"language": "random"} for name in "abc"})
    for count in range(1, 10):
        own.join()
        dealt = Counter(row["condition"] for row in own.folder.participants())
        assert max(dealt.values()) == -(-count // 3)


def test_a_repeated_or_early_request_changes_nothing(site):
    own = site()
    script = own.join().answer().answer()
    before = own.folder.trials(1)
    assert own.post("join", script.visitor) == script.state
    for number in 0, 1, 3, 500:
        body = {"token": script.state["token"], "number": number, "response": "1", "ms": 9}
        assert own.post("respond", body) == script.state
    assert own.folder.trials(1) == before
    assert own.statuses() == ["active"]


def test_a_lease_expires_and_a_latecomer_is_kept_and_marked(site):
    own = site(lease_minutes=5, completion_code="C0DE")
    slow = own.join(**PROLIFIC)
    own.wait(4)
    slow.answer()  # This renews the lease.
    own.wait(4)
    assert own.join(prolific_pid="b").state == {"refusal": "wait"}
    own.wait(2)
    second = own.join(prolific_pid="b")
    assert slow.finish().state["end"]["link"].endswith("/submissions/complete?cc=C0DE")
    second.finish()
    assert own.statuses() == ["late", "complete"]
    assert trial_table(own.folder.path).groupby("status").size().tolist() == [15, 15]


@pytest.mark.parametrize(
    ("rule", "exclusion"),
    [
        ("most_catch_errors", {"catch_trials": 2, "most_catch_errors": 1}),
        ("least_accuracy", {"least_accuracy": 0.5}),
        ("fewest_utterances", {"fewest_utterances": 2}),
    ],
)
def test_an_excluded_participants_place_is_given_out_again(rule, exclusion, site):
    own = site(exclusion=exclusion)
    lazy = own.join()
    while trial := lazy.state.get("trial"):
        lazy.answer("0" if trial["candidates"] else lazy.state["words"][0])
    own.join().finish()
    assert own.statuses() == ["excluded", "complete"]
    assert [row["exclusion"] for row in own.folder.participants()] == [rule, ""]


def test_no_answer_of_a_test_and_no_code_reaches_the_browser_early(site):
    test = [{"kind": kind, "meanings": "all"} for kind in ("production", "comprehension")]
    texts = {"consent": "Agree?", "end": "SECRET"}
    own = site(training=[{"kind": "exposure"}], test=test, completion_code="C0DE", texts=texts)
    script = own.join(**PROLIFIC)
    for trial in own.folder.trials(1):
        sent = json.dumps(script.state) + own.client.get("/about").text
        assert not any(text in sent for text in ("SECRET", "C0DE", "correct", trial.meaning))
        assert (trial.utterance in sent) == (trial.kind != "production")
        assert (script.state["trial"]["picture"] is None) == (trial.kind == "comprehension")
        script.answer()
    assert script.state["end"]["text"] == "SECRET"


def test_training_is_scored_and_corrected(site):
    own = site(training=[{"kind": "production", "trials": 2}])
    script, trials = own.join(), own.folder.trials(1)
    assert script.answer(trials[0].utterance).state["feedback"]["correct"] is True
    feedback = script.answer(script.state["words"][0]).state["feedback"]
    assert (feedback["correct"], feedback["utterance"]) == (False, trials[1].utterance)


def test_what_is_not_a_participants_or_the_researchers_is_refused(site):
    own = site()
    script = own.join()
    token, get = script.state["token"], own.client.get
    assert get(f"/pictures/{token}/0").content.startswith(b"\x89PNG")
    assert "#1 active, 0 of 15" in get(own.researcher).text
    for path in (
        *(f"/pictures/{'0' * 64}/0", f"/pictures/{token}/9", "/page/researcher.html", "/docs"),
        *(f"/researcher/{token}/", f"/researcher/{token}/0/", "/researcher/é/", "/secret"),
    ):
        assert get(path).status_code == 404, path
    assert token.encode() not in b"".join(contents(own.folder.path).values())
    assert get("/").headers["content-security-policy"].startswith("default-src 'self'")


@pytest.mark.parametrize("response", ["", "hello", "4", "-1", "\ud800", "ba " * 100])
def test_a_response_that_the_page_cannot_give_is_refused(response, site):
    for kind in "production", "comprehension":
        own = site(
            training=[{"kind": "production", "trials": 1}, {"kind": "comprehension"}], chains=2
        )
        script = own.join()
        if kind == "comprehension":
            script.answer()
        body = {key: script.state[key] for key in ("token", "number")} | {"ms": 1}
        text = json.dumps(body | {"response": response})
        reply = own.client.post(
            "/respond", content=text, headers={"content-type": "application/json"}
        )
        assert reply.status_code == 422
        assert own.post("join", script.visitor) == script.state


def test_large_requests_and_floods_are_refused(site):
    own = site(chains=10, joins_a_minute=3)
    assert own.client.post("/join", content=b" " * 20_000).status_code == 413
    assert own.client.post("/join", content=iter([b"{}"])).status_code == 413
    scripts = [own.join() for _ in range(5)]
    assert [script.state.get("refusal") for script in scripts] == [None] * 3 + ["flood"] * 2
    assert "end" in scripts[0].finish().state
    own.wait(1.1)
    assert "trial" in own.join().state


def test_prolifics_link_leads_to_one_participant_on_any_device(site):
    own = site(chains=3, completion_code="C0DE")
    assert own.join().state == {"refusal": "link"}
    first = own.join(**PROLIFIC).answer()
    assert own.join(**PROLIFIC).state == first.state
    assert own.join(**PROLIFIC | {"session_id": "second"}).state == {"refusal": "again"}


def test_nothing_is_stored_without_consent_or_of_a_preview(site):
    own = site(completion_code="C0DE")
    before = contents(own.folder.path)
    assert own.post("join", {"key": "0" * 32, **PROLIFIC}) == {}
    preview = Script(partial(own.post, root=f"{own.researcher}0/"), **PROLIFIC).join().finish()
    assert (len(preview.sent), preview.state["end"]["code"]) == (15, "")
    assert contents(own.folder.path).keys() == before.keys()
    assert own.statuses() == []


def test_it_refuses_to_serve_without_a_consent_text(brica, tmp_path):
    _, error = brica("experiment", "serve", design_file(tmp_path, texts={}), "--out", "a", status=2)
    assert "has no consent text" in error


def test_ids_are_apart_text_stays_text_and_a_participant_can_be_deleted(site, brica, tmp_path):
    texts = DESIGN["texts"] | {"question": "Well?"}
    own = site(generations=3, texts=texts, title="<script>")
    for ids, comment in (PROLIFIC, "=PRIVATE(1)"), ({"prolific_pid": "-2"}, 'a,\n"b"'):
        script = own.join(**ids)
        while "trial" in script.state:
            script.answer(comment if script.state["trial"]["kind"] == "question" else None)
    assert "<script>" not in own.client.get(own.researcher).text
    pid = PROLIFIC["prolific_pid"]
    assert {p.stem for p in own.folder.path.glob("*.*") if pid.encode() in p.read_bytes()} == {
        "recruits"
    }
    assert "32 trials of 2 people" in brica("experiment", "export", "out", "--out", "a.csv")[0]
    brica("experiment", "export", "out", "--out", "b.csv", "--ids")
    plain, with_ids = (pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv"))
    assert pid not in plain.to_csv()
    assert with_ids["prolific_pid"].unique().tolist() == [pid, "'-2"]
    assert plain["response"][plain["kind"] == "question"].tolist() == ["'=PRIVATE(1)", 'a,\n"b"']

    brica("experiment", "delete", "out", "--prolific-id", pid)
    files = b"".join(contents(own.folder.path).values())
    assert (pid.encode() in files, b"PRIVATE" in files) == (False, False)
    child = own.join()
    brica("experiment", "delete", "out", "--participant", 2)
    child.finish()
    own.join()
    assert own.statuses() == ["deleted", "deleted", "late", "active"]
    assert own.folder.participants(id=4)[0]["generation"] == 1


@pytest.mark.slow
def test_sixty_participants_fill_every_chain_once_while_the_server_is_killed(tmp_path):
    """A third drop out. One who loses a lease in an outage finishes late, and needs a stand-in."""
    file = design_file(tmp_path, chains=10, generations=4, lease_minutes=0.06)
    client, rng = httpx.Client(trust_env=False), random.Random(0)
    address, is_over = [], threading.Event()

    def post(path, body):
        while not is_over.is_set():
            with suppress(httpx.TransportError, IndexError):
                return client.post(address[-1] + path, json=body).raise_for_status().json()
            time.sleep(0.05)
        raise TimeoutError

    def take_part(number):
        script = Script(post)
        while script.join().state.get("refusal") == "wait":
            time.sleep(0.1)
        while "trial" in script.state and not (number % 3 == 0 and len(script.sent) == number % 13):
            script.answer()
        return script

    def kill_at_random():
        for life in range(5):
            with serving(file, tmp_path / "out") as (_, own, _):
                address.append(own)
                is_over.wait(rng.uniform(0.4, 1) if life < 4 else 120)
        is_over.set()

    with ThreadPoolExecutor(11) as pool:
        killer = pool.submit(kill_at_random)
        try:
            scripts = list(pool.map(take_part, range(60)))
            while "token" in (stand_in := take_part(1)).state:
                scripts.append(stand_in)
        finally:
            is_over.set()
        killer.result()
    assert len(address) == 5
    folder = Folder.open(tmp_path / "out")
    complete = folder.participants(status="complete")
    places = sorted((row["chain"], row["generation"]) for row in complete)
    assert places == [(chain, n) for chain in range(1, 11) for n in range(1, 5)]
    assert len(scripts) - 60 <= len(folder.participants(status="late"))
    # One who was to drop out can still be waiting when the last place is filled.
    admitted = [script for script in scripts if script.state != {"refusal": "full"}]
    assert len(folder.participants()) == len(admitted) > 50
    for script in admitted:
        row = folder.find(script.state["token"])
        stored = [timing["ms"] for timing in folder.timings(row["id"]) if timing["ms"]]
        assert stored == list(range(1, len(script.sent) + 1))
