"""The file that describes an experiment."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import pydantic
from pydantic import BeforeValidator, Field

from brica_env.errors import InputError, check_choice, suggest
from brica_env.io.files import read_text, user_path

Kind = TypeVar("Kind", bound="Section")
PERSON = "person"
EXAMPLES = Path(__file__).parent / "examples"
MOST_MEANINGS = 1000
MOST_TRIALS = 5000
LOWER_CASE = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)


class Section(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A table of the file. Its keys may be in any letter case."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _with_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if cls.model_config["extra"] == "allow":
            return {key.lower(): value for key, value in given.items()}
        return {check_choice("key", key, cls.model_fields): value for key, value in given.items()}


class Meanings(Section, frozen=True, extra="allow"):
    """Further keys are those of a language file, of items or of a `MeaningsTable`."""

    count: int | None = Field(
        default=None, ge=2, le=MOST_MEANINGS, description="how many to draw from the world"
    )
    taught: int | None = Field(
        default=None, ge=1, description="how many each learner is taught; by default all"
    )


class MeaningsTable(Section, frozen=True):
    table: str = Field(description="a file with a row for each meaning")
    attributes: list[str] = Field(
        min_length=1, max_length=10, description="the columns that make up a meaning"
    )
    pictures: str = Field(default="", description="a column of image files, relative to the table")


class Condition(Section, frozen=True, extra="allow"):
    """Further keys are those of a language file."""

    language: str | None = Field(default=None, description='a name, a file or "random"')
    agent: str | None = Field(default=None, description="a run whose Speaker is the language")
    trust: bool = Field(default=False, description="import that run's code")
    column: str | None = Field(default=None, description="the table's column of utterances")


class Words(Section, frozen=True):
    made_up: bool = Field(default=True, description="replace the words by syllables")
    syllables: int = Field(default=9, ge=2, le=36, description="how many a random language has")
    shortest: int = Field(default=2, ge=1, le=20, description="its shortest utterance")
    longest: int = Field(
        default=4, ge=1, le=20, description="its longest; a response may always be this long"
    )


class Phase(Section, frozen=True):
    kind: Annotated[Literal["exposure", "comprehension", "walk", "production"], LOWER_CASE] = Field(
        description="exposure, comprehension, walk or production"
    )
    meanings: Annotated[Literal["taught", "new", "all"], LOWER_CASE] = Field(
        default="taught", description="taught or, in a test, new or all"
    )
    trials: int | None = Field(
        default=None, ge=1, le=MOST_TRIALS, description="by default one for each meaning"
    )
    candidates: int = Field(default=4, ge=2, le=9, description="the pictures to pick among")
    instructions: str = Field(default="", description="shown before its first trial")


class Exclusion(Section, frozen=True):
    catch_trials: int = Field(
        default=0, ge=0, le=100, description="trials that ask for a copy of a name"
    )
    most_catch_errors: int = Field(default=0, ge=0, description="more of these exclude a person")
    least_accuracy: float = Field(
        default=0, ge=0, le=1, description="on taught meanings in the test"
    )
    fewest_utterances: int = Field(default=0, ge=0, description="different ones in the test")


class Texts(Section, frozen=True):
    consent: str = Field(default="", description="without it, nothing is served")
    instructions: str = Field(default="", description="shown after consent")
    question: str = Field(default="", description="an open question at the end")
    end: str = Field(
        default="Thank you. Your answers have been saved.", description="the last screen"
    )
    wait: str = Field(
        default="Every place is in use just now. This page goes on as soon as one is free.",
        description="while no place is free",
    )
    full: str = Field(
        default="This study has all the participants that it needs. Thank you for coming.",
        description="once all places are complete",
    )


class Model(Section, frozen=True):
    arch: str = Field(description="a network, or hf:NAME")
    arch_options: dict[str, Any] = Field(default={}, description="its keywords")
    hidden: int = Field(default=64, ge=1, description="its size")
    lr: float = Field(default=0.003, gt=0, description="Adam's learning rate")
    updates: int = Field(default=2, ge=0, le=10_000, description="after each pair that it is shown")
    seed: int = Field(default=0, ge=0, description="varies the first weights")


class Design(Section, frozen=True):
    """The whole file."""

    title: str = Field(default="Learning a language", description="of the page")
    seed: int = Field(default=0, ge=0, description="of the trials")
    chains: int = Field(ge=1, le=10_000, description="in each condition")
    generations: int = Field(default=1, ge=1, le=1000, description="in each chain")
    learners: list[str] = Field(
        default=[PERSON], min_length=1, description="who takes the generations, in turn"
    )
    drop_homonyms: bool = Field(default=False, description="teach one meaning of each utterance")
    blocks: int = Field(default=1, ge=1, le=100, description="how often the training is repeated")
    exposure_seconds: float = Field(
        default=2, ge=0, le=60, description="the least time for each exposure"
    )
    lease_minutes: float = Field(
        default=10, gt=0, le=10_000, description="of silence, before a place is free"
    )
    joins_a_minute: int = Field(default=300, ge=1, description="more newcomers are told to wait")
    completion_code: str = Field(
        default="", pattern=r"^\w*$", description="Prolific's; a link then needs its ids"
    )
    meanings: Meanings = Meanings()
    words: Words = Words()
    conditions: dict[str, Condition] = Field(min_length=1, max_length=100)
    training: list[Phase] = Field(min_length=1)
    test: list[Phase] = Field(min_length=1)
    exclusion: Exclusion = Exclusion()
    texts: Texts = Texts()
    models: dict[str, Model] = {}

    @pydantic.model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for name in set(self.learners) - {PERSON, *self.models}:
            advice = suggest(name, [PERSON, *self.models])
            raise InputError(f"`learners` has {name!r}, with no [models.{name}]; {advice}")
        if PERSON in self.models:
            raise InputError(f"a model is called {PERSON!r}; give it another name")
        if any(phase.meanings != "taught" for phase in self.training):
            raise InputError("training would give the new meanings away; leave out its `meanings`")
        if any(phase.kind == "exposure" for phase in self.test):
            raise InputError("a test shows no answers; move the exposure to [[training]]")
        names_all = any(
            (phase.kind, phase.meanings, phase.trials) == ("production", "all", None)
            for phase in self.test
        )
        if self.generations > 1 and not names_all:
            raise InputError(
                "the next generation needs an utterance for every meaning; add a [[test]] with kind"
                ' = "production" and meanings = "all", and no `trials`'
            )
        if self.words.shortest > self.words.longest:
            raise InputError("[words] has `shortest` above `longest`; swap them")
        return self

    def learner_of(self, generation: int) -> str:
        """Who takes a generation, from 1, in the chains that people are in."""
        return self.learners[(generation - 1) % len(self.learners)]


def find_file(name: str | Path) -> Path:
    """A user's file, or "example:NAME" for one that comes with the package."""
    if not str(name).lower().startswith("example:"):
        return user_path(name).absolute()
    names = [path.stem for path in sorted(EXAMPLES.glob("*.toml"))]
    return EXAMPLES / f"{check_choice('example', str(name).partition(':')[2], names)}.toml"


def read_design(path: Path) -> Design:
    try:
        return checked(Design, tomllib.loads(read_text(path)), path.name)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}; mend that line") from None


def checked(kind: type[Kind], given: object, source: str) -> Kind:
    """A section, or its first fault as an `InputError`."""
    try:
        return kind.model_validate(given)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        where = " ".join(str(p + 1) if isinstance(p, int) else p for p in fault["loc"])
        cause = fault.get("ctx", {}).get("error") or f"{fault['msg'].lower()}; mend that"
        raise InputError(f"{source}{f', {where}' if where else ''}: {cause}") from None
