"""Networks and language models as participants."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, suppress
from pathlib import Path

import torch

from brica_env import language
from brica_env.arrays import Tokens
from brica_env.core.agents import choose
from brica_env.errors import InputError

from ..agent import new_agent
from ..config import Config
from ..seeding import seeded
from .design import PERSON, Model
from .folder import PEOPLE, Folder, Learner, NoPlaceError, Participant, place_of
from .trials import Language, Stream, Trial


class Pupil:
    """A model that takes trials in order, and learns only from what a person would be shown.

    After each pair that it is shown, a network makes `updates` updates on all the pairs so far, in
    both roles. A language model has those pairs in its prompt.
    """

    def __init__(self, model: Model, symbols: dict[str, str], given: Language, seed: int) -> None:
        self._symbols = symbols
        self._updates = model.updates
        self._pairs: dict[tuple[str, str], int] = {}
        # These pairs are never shown. They tell the network its symbols and its limits.
        texts = [*given.words, " ".join(given.words[:1] * given.limit)]
        meanings = list(symbols.values())
        pairs = [[m, texts[-1]] for m in meanings] + [[meanings[0], text] for text in texts]
        config = Config(
            language=language({"name": "experiment", "pairs": {"train": pairs, "test": pairs}}),
            arch=model.arch,
            arch_options=model.arch_options,
            hidden=model.hidden,
            seed=seed,
            backend="torch",
        )
        self._agent = new_agent(config)
        self._limit = given.limit
        if not self._agent.text_agents:
            self._optimiser = torch.optim.Adam(self._agent.network.parameters(), model.lr)

    def _meanings(self, texts: list[str]) -> Tokens:
        return self._agent.vocabulary.encode(texts, self._agent.language.listener.symbols)

    def _utterances(self, texts: list[str]) -> Tokens:
        return self._agent.vocabulary.encode(texts, self._agent.language.speaker.symbols)

    def learn(self, trial: Trial) -> None:
        pair = self._symbols[trial.meaning], trial.utterance
        self._pairs[pair] = self._pairs.get(pair, 0) + 1
        agent = self._agent
        if agent.text_agents:
            agent.text_agents[0].examples = list(self._pairs)
            return
        meanings = self._meanings([meaning for meaning, _ in self._pairs])
        utterances = self._utterances([utterance for _, utterance in self._pairs])
        counts = torch.tensor(list(self._pairs.values()), dtype=torch.float32)
        for _ in range(self._updates):
            log_probs = agent.log_prob("speaker", meanings, utterances)
            log_probs = log_probs + agent.log_prob("listener", utterances, meanings)
            loss = -log_probs @ counts / counts.sum()
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()

    def respond(self, trial: Trial) -> str:
        """Its likeliest response. It copies a catch trial, and has nothing to say to a question."""
        agent = self._agent
        player = agent.text_agents[0] if agent.text_agents else agent
        if trial.kind == "production":
            said = player.speak(self._meanings([self._symbols[trial.meaning]]))
            return " ".join(agent.vocabulary.names(said[0])[: self._limit])
        heard = self._utterances([trial.utterance])
        if trial.kind == "walk":
            return agent.vocabulary.decode(player.listen(heard))[0]
        if trial.kind == "comprehension":
            candidates = self._meanings([self._symbols[own] for own in trial.candidates])
            (pick,) = choose(player, heard, candidates[None])
            return trial.candidates[pick] if pick >= 0 else ""
        return trial.utterance if trial.kind == "catch" else ""


def simulate(
    file: Path,
    out: Path,
    models: dict[str, Model],
    replay: list[int] | None = None,
    on_finish: Callable[[Participant], None] = lambda _: None,
) -> None:
    """Let models take an experiment. What is done already is skipped.

    Args:
        file: The design.
        out: Its folder.
        models: By name. Each gets all the chains to itself. With none, the design's own models take
            their open places in the people's chains.
        replay: The participants whose trials the models get instead. [] stands for all people who
            have completed a place.
        on_finish: Is told of each simulated participant.
    """
    beside = "." if models else file.parent  # Where a model's own file is looked for.
    with closing(Folder.of(file, out.absolute())) as folder, chdir(beside):
        design = folder.design
        own = {name: design.models[name] for name in design.learners if name != PERSON}
        if not (models or own) or (replay is not None and not models):
            raise InputError("name a model, as in `--arch lstm`")
        if {PERSON, PEOPLE} & models.keys():
            raise InputError("a simulated participant is no person; give it another `name`")
        learners = {}
        for name, model in (models or own).items():
            series = f"{name}, replayed" if replay is not None else name if models else PEOPLE
            learner = Learner(series, name, model.model_dump_json())
            if any(
                row["settings"] != learner.settings for row in folder.participants(learner=name)
            ):
                raise InputError(f"{out} has a model {name} with other settings; give a new `name`")
            Pupil(model, folder.materials.symbols, Language({}, ["word"], 1), 0)  # Is it sound?
            learners[learner] = model
        is_busy = True
        while is_busy:  # One model's place can open another's.
            is_busy = False
            for learner, model in learners.items():
                for participant in _unfinished(folder, learner, replay):
                    on_finish(_take(folder, participant, model))
                    is_busy = True


def _unfinished(
    folder: Folder, learner: Learner, replay: list[int] | None
) -> Iterator[Participant]:
    if replay is None:
        yield from folder.participants(series=learner.series, learner=learner.name, status="active")
        with suppress(NoPlaceError):
            while True:
                yield folder.join(secrets.token_hex(), learner)
        return
    people = {row["id"]: row for row in folder.participants(learner=PERSON) if row["trials"]}
    wanted = replay or [number for number, row in people.items() if row["status"] == "complete"]
    if not wanted:
        raise InputError("no person has finished here; see the researcher's page")
    if unknown := set(wanted) - set(people):
        raise InputError(f"no person {min(unknown)} here; see the researcher's page")
    for number in wanted:
        row = folder.replay(f"{learner.series} {number}", learner, people[number])
        if row["answered"] < row["trials"]:
            yield row


def _take(folder: Folder, participant: Participant, model: Model) -> Participant:
    """After an interruption the model learns again, and answers only the trials that are left."""
    rng = Stream.WEIGHTS.rng(folder.design, place_of(participant))
    seed = (int(rng.integers(2**31)) + model.seed) % 2**31
    pupil = Pupil(model, folder.materials.symbols, folder.language_of(participant), seed)
    # On a busy machine, several threads would mostly wait for each other.
    with seeded(seed, "cpu", threads=1):
        for number, trial in enumerate(folder.trials(participant["id"])):
            if trial.response is None:
                participant = folder.respond(participant["id"], number, pupil.respond(trial), None)
            if trial.teaches:
                pupil.learn(trial)
    return participant
