"""The web server for people. It deals each trial and scores it, so the page knows no answers.

Every handler runs on the one event loop, and so never beside another.
"""

import hmac
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any

import jinja2
import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from brica_env.errors import InputError

from .design import PERSON, read_design
from .folder import PEOPLE, Folder, Learner, NoPlaceError, Participant, Recruit
from .trials import LONGEST_COMMENT, LONGEST_WALK, Trial, checked_response

PAGE = Path(__file__).parent / "page"
LARGEST_REQUEST = 16_384
PREVIEWS = 20
COMPLETION = "https://app.prolific.com/submissions/complete?cc="
HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}
RecruitmentId = Annotated[str, Field(max_length=64, pattern=r"^[\w-]*$")]
Json = dict[str, Any]


class Visitor(BaseModel):
    """`key` is a random text that the browser keeps. The others are from Prolific's link."""

    key: str = Field(pattern=r"^[0-9a-f]{32}$")
    prolific_pid: RecruitmentId = ""
    study_id: RecruitmentId = ""
    session_id: RecruitmentId = ""
    consents: bool = False


class Answer(BaseModel):
    token: str = Field(pattern=r"^[0-9a-f]{64}$")
    number: int = Field(ge=0, le=10**6)
    response: str = Field(pattern=r"(?s)^.*$")  # The pattern refuses what is not Unicode.
    ms: int = Field(ge=0, le=10**12)


class Guard:
    """Refuses a large request before reading it, and adds `HEADERS` to every response."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self.app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        async def with_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] += [(k.encode(), v.encode()) for k, v in HEADERS.items()]
            await send(message)

        headers = dict(scope["headers"])
        is_large = int(headers.get(b"content-length", 0)) > LARGEST_REQUEST
        refuses = is_large or b"transfer-encoding" in headers
        app = Response(status_code=413, headers={"connection": "close"}) if refuses else self.app
        await app(scope, receive, with_headers)


def signed(folder: Folder, text: str) -> str:
    """A token, which only one who has the folder's secret can work out."""
    assert folder.path
    return hmac.new(_secret(folder.path), text.encode(), "sha256").hexdigest()


@cache
def _secret(path: Path) -> bytes:
    return (path / "secret").read_bytes()


def make_app(folder: Folder) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard)
    design = folder.design
    conditions = list(design.conditions)
    numbers = {meaning: number for number, meaning in enumerate(folder.materials.meanings)}

    async def researcher(secret: str) -> None:
        if not hmac.compare_digest(secret.encode(), signed(folder, "researcher").encode()):
            raise HTTPException(404)

    @lru_cache(PREVIEWS)
    def preview(condition: int, token: str) -> Folder:
        if not 0 <= condition < len(conditions):
            raise HTTPException(404)
        only = {conditions[condition]: design.conditions[conditions[condition]]}
        changes = {"conditions": only, "learners": [PERSON], "completion_code": ""}
        return Folder(design.model_copy(update=changes), folder.materials)

    def folder_for(request: Request, token: str) -> Folder:
        condition = request.path_params.get("condition")
        return folder if condition is None else preview(condition, token)

    def shown(trial: Trial) -> Json:
        """What a person sees of a trial before answering."""
        hears = trial.kind in ("exposure", "comprehension", "walk", "catch")
        sees = trial.kind in ("exposure", "production", "catch")
        return {
            "kind": trial.kind,
            "instructions": trial.instructions,
            "utterance": trial.utterance if hears else None,
            "picture": numbers[trial.meaning] if sees else None,
            "candidates": [numbers[meaning] for meaning in trial.candidates],
        }

    def state(own: Folder, token: str, participant: Participant) -> Response:
        """The trial that is due, after the answer to the one before if that was for training."""
        due, language = participant["answered"], own.language_of(participant)
        trials = dict(enumerate(own.trials(participant["id"], max(due - 1, 0), 2), max(due - 1, 0)))
        found: Json = {"token": token, "number": due, "total": participant["trials"]}
        found |= {"words": language.words, "limit": language.limit}
        if (
            (last := trials.get(due - 1))
            and last.teaches
            and last.kind not in ("exposure", "catch")
        ):
            answer = {"picture": numbers[last.meaning], "utterance": last.utterance}
            found["feedback"] = answer | {"correct": last.correct}
        if due in trials:
            found["trial"] = shown(trials[due])
        else:  # The last text may hold a code too.
            code = own.design.completion_code
            found["end"] = {"text": design.texts.end, "code": code, "link": COMPLETION + code}
        return JSONResponse(found)

    async def page() -> Response:
        return FileResponse(PAGE / "index.html")

    async def file(name: str) -> Response:
        if name not in ("experiment.js", "style.css"):
            raise HTTPException(404)
        return FileResponse(PAGE / name)

    async def about() -> Json:
        texts = design.texts.model_dump(exclude={"end"})
        limits = {"longest_walk": LONGEST_WALK, "longest_comment": LONGEST_COMMENT}
        return design.model_dump(include={"title", "exposure_seconds"}) | limits | {"texts": texts}

    async def join(visitor: Visitor, request: Request) -> Response:
        """Prolific's link leads to the same participant on any device."""
        recruit = Recruit(visitor.prolific_pid, visitor.study_id, visitor.session_id)
        identity = (
            visitor.session_id if visitor.prolific_pid and visitor.session_id else visitor.key
        )
        token = signed(folder, f"participant {visitor.prolific_pid} {identity}")
        own = folder_for(request, token)
        if own.design.completion_code and not visitor.prolific_pid:
            return JSONResponse({"refusal": "link"})
        participant = own.find(token)
        if participant is None and visitor.consents:
            participant = own.join(token, Learner(), recruit if visitor.prolific_pid else None)
        return state(own, token, participant) if participant else JSONResponse({})

    def known(request: Request, token: str) -> tuple[Folder, Participant]:
        own = folder_for(request, token)
        if (participant := own.find(token)) is None:
            raise HTTPException(404)
        return own, participant

    async def respond(answer: Answer, request: Request) -> Response:
        own, participant = known(request, answer.token)
        if answer.number == participant["answered"] < participant["trials"]:
            (trial,) = own.trials(participant["id"], answer.number, 1)
            response = checked_response(trial, own.language_of(participant), answer.response)
            participant = own.respond(participant["id"], answer.number, response, answer.ms)
        return state(own, answer.token, participant)

    async def picture(token: str, number: int, request: Request) -> Response:
        known(request, token)
        if not (folder.path and 0 <= number < len(numbers)):
            raise HTTPException(404)
        content = (folder.path / f"pictures/{number}.png").read_bytes()
        return Response(content, 200, {"cache-control": "private, max-age=86400"}, "image/png")

    for root, guards in ("", []), ("/researcher/{secret}/{condition:int}", [Depends(researcher)]):
        app.get(f"{root}/", dependencies=guards)(page)
        app.get(f"{root}/page/{{name}}", dependencies=guards)(file)
        app.get(f"{root}/about", dependencies=guards)(about)
        app.get(f"{root}/pictures/{{token}}/{{number}}", dependencies=guards)(picture)
        app.post(f"{root}/join", dependencies=guards)(join)
        app.post(f"{root}/respond", dependencies=guards)(respond)

    @app.get("/researcher/{secret}/", dependencies=[Depends(researcher)])
    async def overview() -> Response:
        return HTMLResponse(researchers_page(folder), headers={"cache-control": "no-store"})

    @app.exception_handler(NoPlaceError)
    async def no_place(_: Request, error: NoPlaceError) -> Response:
        return JSONResponse({"refusal": error.args[0]}, 429 if error.args == ("flood",) else 200)

    @app.exception_handler(InputError)
    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, __: Exception) -> Response:
        return JSONResponse({"refusal": "malformed"}, 422)

    return app


def researchers_page(folder: Folder) -> str:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(PAGE), autoescape=True)
    participants = folder.participants(series=PEOPLE)
    at: dict[tuple[str, int, int], list[Participant]] = {}
    for row in participants:
        at.setdefault((row["condition"], row["chain"], row["generation"]), []).append(row)
    return templates.get_template("researcher.html").render(
        design=folder.design, participants=participants, at=at, now=time.time()
    )


def serve(file: Path, out: Path, host: str, port: int) -> None:
    """Run an experiment until the process is stopped."""
    if not read_design(file).texts.consent.strip():
        raise InputError(f"{file.name} has no consent text; give `consent` under [texts]")
    with closing(Folder.of(file, out)) as folder:
        if set(folder.design.learners) != {PERSON}:
            command = [
                sys.executable,
                "-m",
                "brica_agents.cli",
                "experiment",
                "simulate",
                str(file),
            ]
            command += ["--out", str(out)]
            if subprocess.run(command, check=False).returncode:
                raise InputError("the models in `learners` cannot take their places; see above")
            threading.Thread(target=_run_models, args=(out, command), daemon=True).start()
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"cannot listen on {host}:{port} ({error}); give another `port`"
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        print(f"Participants: {address}")
        print(f"Researcher:   {address}researcher/{signed(folder, 'researcher')}/", flush=True)
        config = uvicorn.Config(
            make_app(folder), log_level="error", access_log=False, lifespan="off", ws="none"
        )
        uvicorn.Server(config).run([listener])


def _run_models(out: Path, command: list[str]) -> None:
    """Whenever a chain waits for a model. Another process trains it, so people never wait."""
    folder = Folder.open(out)
    while True:
        time.sleep(1)
        waiting = {folder.design.learner_of(p.generation) for p in folder.next_places(PEOPLE)}
        if waiting - {PERSON} and subprocess.run(command, check=False).returncode:
            time.sleep(60)
