"""What every kind of game has to say. Each world has its own subclass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Hashes, Indices, Mask, Tokens, widen
from ..errors import InputError
from ..languages.base import Role
from ..worlds.perceived import Perceived, Situations
from ..worlds.splits import SPLITS
from .parts import Count, OwnRole, Part, Symbols
from .pressures import Channel, CostSchedule, LengthWeights, relabelling
from .spec import GameSpec
from .state import LISTENER, OVER, REPORT, SPEAKER, GameState, Output

View = dict[str, NDArray[Any]]
"""All that a role may know, by the names of its parts, with a row for each episode."""
_RELAXED = {
    "weight_decay": 0.3,
    "gumbel_temperature": 2.5,
    "entropy_bonus": 0.0,
    "positive_signalling": 0.1,
}
PRESET: dict[str, dict[str, Any]] = {
    "always": {
        "optimiser": "adam",
        "anneal": True,
        "epochs": 30,
        "patience": 0,
        "batch_size": 128,
        "samples": 1,
        "hidden": 128,
        "lr": 0.002,
    },
    "imitation": {},
    "gumbel": _RELAXED,
    "autoencoder": _RELAXED | {"reward": "dense"},
    "reward": {"reward": "dense", "lr": 0.003},
}
"""What the presets of all games have in common."""
Targets = Iterable[str] | Callable[[str], bool]


class Game(ABC):
    """A `GameSpec` made ready to play. It holds nothing that changes during an episode.

    A subclass is a kind of game. It says how an episode is drawn, what the Listener's outputs do,
    what counts as success and what each role perceives. `step` asks it, and never which kind it is.
    A method that takes a `state` and `rows` is about those rows, and changes the state in place.

    Args:
        spec: The game.
        answers: What the Listener outputs in its turn. By default it is the language's moves.
        reports: What the Listener can say before each round. By default it says nothing.
        rounds: The most rounds in which the Listener acts. In any that `exchanges` puts before
            those, its turn is one step in which it only listens.
        moves: What targets and walks are made of. By default it is the language's moves.

    Attributes:
        dtype: The fields of a situation, which is all that is drawn for an episode.
        outputs: By turn.
        turns: The turns that this game has.
        channels: By turn, for the two turns of words.
        labels: With `relabel`, the same for the token that is observed in the place of each.
        is_unseen: By turn, whether the other role cannot tell its length from what it perceives.
        reward: "sparse", "graded" or "dense".
        advance: What "graded" pays at once for a right move. It is the same for every target.
    """

    episode_name: ClassVar[str]
    """The option of `reset` with which a user chooses an episode."""
    dtype: np.dtype[np.void]
    lists_meanings = False
    """Whether its meanings are the rows of a corpus, which a `Seq2Seq` can be shown."""
    topics_are = "before the first walk of new episodes of all the splits, in {world}"
    """What `explain` asks a Speaker about."""
    tells_moves = True
    """Whether the teacher's words describe the round's target."""
    can_fail = False
    """Whether a move can end an episode."""
    can_augment = False
    can_ask = False
    """Whether options can give the Listener words, and exchanges before it acts."""
    best_by_reward = "autoencoder"
    """The algorithm with which policies learn it best from nothing but its reward."""

    held_out = "meanings"
    """What the rows of `keys_of` are."""
    drawn_in = ""
    """For episodes that are drawn without end, the kind of world in which a hash splits them."""

    def __init__(
        self,
        spec: GameSpec,
        answers: Output | None = None,
        reports: Output | None = None,
        rounds: int = 1,
        moves: Output | None = None,
    ) -> None:
        self.spec = spec
        self.language = spec.built_language
        self.world = spec.built_world
        self.rounds = rounds + spec.exchanges - 1
        speaker = self.language.speaker
        vocabulary = self.language.vocabulary
        self.words = Output(Role(speaker.symbols, spec.max_words or speaker.limit), vocabulary)
        self.moves = moves or Output(self.language.listener, vocabulary)
        self.reports = reports or Output.of_names((), 0)
        self.outputs = self.words, answers or self.moves, self.reports
        self.is_two_way = self.reports.limit > 0
        self.turns = (SPEAKER, LISTENER, REPORT) if self.is_two_way else (SPEAKER, LISTENER)
        if spec.report_channel is not None and not self.is_two_way:
            raise InputError("the Listener makes no reports here; leave out `report_channel`")
        if not self.can_ask and (
            spec.exchanges > 1 or spec.report_vocab_size or spec.max_report_words
        ):
            raise InputError(
                f"in {self.world.name} the Listener asks no questions; for `exchanges`,"
                " `report_vocab_size` and `max_report_words`, give items or a GroundedWorld"
            )
        if spec.augment is not None and not self.can_augment:
            raise InputError("`augment` is for `world='items'`; leave it out")
        self.channel = Channel(self.words, spec.channel, spec.substitution, spec.deletion)
        back = Channel(self.reports, spec.report_channel, name="report_channel")
        self.channels = {SPEAKER: self.channel, REPORT: back}
        self.labels = {
            turn: relabelling(self.outputs[turn], spec.relabel, turn)
            for turn in self.channels
            if spec.relabel is not None
        }
        hides_walk = isinstance(self.world, Perceived) and not self.world.shows_walk
        self.is_unseen = self.channel.changes_length, hides_walk, back.changes_length
        self.word_cost = CostSchedule.parse(spec.word_cost)
        self.reward: str = spec.reward
        self.advance = 0.0
        self.moves_have_effects = type(self).act is not Game.act

    def empty(self, episodes: int) -> GameState:
        """A state in which no episode has started."""
        limits = self.moves.limit, self.words.limit, self.reports.limit
        moves, words, reports = ((episodes, limit) for limit in limits)
        return GameState(
            situation=np.zeros(episodes, self.dtype),
            target=np.zeros(moves, np.int32),
            said=np.zeros(words, np.int32),
            heard=np.zeros(words, np.int32),
            origins=np.zeros(words, np.int32),
            walk=np.zeros(moves, np.int32),
            report=np.zeros(reports, np.int32),
            report_heard=np.zeros(reports, np.int32),
            turn=np.full(episodes, OVER, np.intp),
            steps=np.zeros((3, episodes), np.intp),
            lengths=np.zeros((3, episodes), np.intp),
            target_length=np.zeros(episodes, np.intp),
            progress=np.zeros(episodes, np.intp),
            words=np.zeros(episodes, np.intp),
            success=np.zeros(episodes, bool),
            earned=np.zeros(episodes),
            word_cost=np.zeros(episodes),
            round=np.zeros(episodes, np.intp),
            history=np.zeros((episodes, self.rounds - 1, 2 * sum(limits)), np.int32),
        )

    def texts(self, state: GameState, rows: Indices) -> dict[str, list[str]]:
        """What an info says of some episodes' latest round."""
        sides = {"utterance": (self.words, state.said), "trajectory": (self.moves, state.target)}
        if self.channel.noisy:
            sides["heard"] = self.words, state.heard
        return {k: own.vocabulary.decode(ids.take(rows, axis=0)) for k, (own, ids) in sides.items()}

    def walk_texts(self, situations: Situations, walks: Tokens) -> list[str]:
        """A walk or a target for each of some episodes, as people should read it."""
        return self.moves.vocabulary.decode(walks)

    def keys_of(self, split: str) -> Hashes:
        """[rows, keys]: hashes of the things that a split holds out, or of all that training shows.

        They are the same in any game, so that an agent's history can be held against a test.
        """
        return np.zeros((0, 1), np.uint64)

    def leave_out(self, rows: Mask) -> bool:
        """Measure without some of those rows of the game's split, if that can be done."""
        return False

    def summary(self, method: str) -> list[str]:
        """What a run says as it begins. `method` tells how it will learn."""
        return [f"{self.world.name}, in {self.language.name}: {method}"]

    @property
    def holds_out(self) -> bool:
        """Whether the test has other meanings than training has."""
        return self.spec.holds_out

    @property
    def splits(self) -> list[str]:
        """Those that have a share of their own."""
        sizes = self.spec.split_named("train").sizes
        return [split for split, size in zip(SPLITS, sizes, strict=True) if size]

    def can_play(self, split: str) -> bool:
        """Whether a split has enough to play with."""
        return split != "valid" or self.has_validation

    def chance(self, situations: Situations, split: str) -> float | None:
        """With a user's `distractors`, the success of the best Listener that hears nothing."""
        return None

    def require_playable(self) -> None:
        """Refuse a training split that has too little."""
        return

    @property
    def has_validation(self) -> bool:
        return "valid" in self.splits

    def epoch_size(self, batch_size: int) -> int:
        """The episodes in an epoch with a teacher, unless a setting says otherwise."""
        return 100 * batch_size

    def preset(self, way: str) -> dict[str, Any]:
        """The settings with which policies learn this game. They were tuned on validation.

        Args:
            way: "imitation" of a teacher, or communicating by "gumbel", by "autoencoder", or else
                by "reward".
        """
        return PRESET["always"] | PRESET[way]

    def without_slip(self) -> Self:
        """The same game, but that no move fails by chance."""
        return self

    # How an episode is drawn.

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> Situations:
        """New episodes of the game's split."""

    @abstractmethod
    def parse(self, texts: list[Any], rng: np.random.Generator) -> Situations:
        """The episodes that a user has written down."""

    @abstractmethod
    def test_episodes(self, most: int | None, rng: np.random.Generator) -> Situations:
        """The episodes of the game's split on which agents are measured, or `most` of them."""

    @abstractmethod
    def write(self, situations: Situations) -> list[Any]:
        """Each episode as a user would write it down."""

    def set_targets(self, length_weights: LengthWeights | None, targets: Targets | None) -> None:
        """Change what `draw` draws, for a curriculum."""
        raise InputError(
            f"{self.world.name} has no list of trajectories; change its options instead"
        )

    # What happens in it.

    @abstractmethod
    def distance(self, situations: Situations) -> Indices:
        """The fewest moves in which each new episode can be won."""

    @abstractmethod
    def plan(self, state: GameState, rows: Indices) -> Tokens:
        """The round's targets, as the Speaker's turn begins."""

    def act(self, state: GameState, rows: Indices, moves: Tokens, rng: np.random.Generator) -> None:
        """Let the Listener's latest [rows, length] outputs take effect, beyond being its `walk`."""
        return

    def only_listens(self, rounds: Any) -> Any:
        """Whether the Listener's turn in each of some rounds is one step that has no effect."""
        return rounds < self.spec.exchanges - 1

    @abstractmethod
    def progress(self, state: GameState, rows: Indices) -> Indices:
        """How much of the distance has been covered."""

    @abstractmethod
    def success(self, state: GameState, rows: Indices) -> Mask:
        """Whether walks that have just ended win their episodes."""

    def has_failed(self, state: GameState, rows: Indices) -> Mask:
        """Whether the latest moves have lost their episodes."""
        return np.zeros(len(rows), bool)

    # What each role perceives. This is the only way from the state to a policy.

    def parts(self, role: int) -> dict[str, Part]:
        """The form of a role's view, in the order of a flat observation."""
        limit = self.outputs[role].limit
        return {
            "role": OwnRole(role),
            "my_turn": Count(["my turn: no", "my turn: yes"]),
            "steps": Count([f"steps: {steps} of {limit}" for steps in range(limit + 1)]),
            "trajectory": Symbols(("target", "walked")[role], self.moves),
            "utterance": Symbols(("said", "heard")[role], self.words),
        }

    def observe(self, state: GameState, role: int) -> View:
        """The Speaker has the target and its own words. The Listener has its walk, and hears."""
        return {
            "role": np.full(len(state.turn), role),
            "my_turn": state.is_turn_of(role),
            "steps": state.steps[role],
            "trajectory": state.target if role == SPEAKER else state.walk,
            "utterance": state.said if role == SPEAKER else self.as_observed(SPEAKER, state.heard),
        }

    def as_observed(self, turn: int, heard: Tokens) -> Tokens:
        """The words of a turn, under the labels by which the other role knows them."""
        return self.labels[turn].take(heard) if self.labels else heard

    def form(self, role: int, any_candidates: bool = False) -> list[Any]:
        """All that decides what a role's observations and actions mean.

        With `any_candidates`, that leaves out how many items there are to pick among.
        """
        outputs = [(o.vocabulary.names(o.symbols), o.symbols, o.limit) for o in self.outputs]
        parts = {name: (p.shape, p.characters) for name, p in self.parts(role).items()}
        return [outputs, parts, self.spec.relabel if role == LISTENER or self.is_two_way else None]

    def scenery(self, situation: np.void, moves: int) -> dict[str, Any]:
        """The fields of a `Scene` that show a situation, after the Listener's first `moves`."""
        return {}

    # How the teacher, the expert and any `Agent` play it.

    def teach(self, state: GameState, rows: Indices, rng: np.random.Generator | None) -> Tokens:
        """The teacher's utterances: drawn among the right ones or, without `rng`, the likeliest."""
        return self.language.speak(state.target[rows], rng)

    def report(self, state: GameState, rows: Indices) -> Tokens:
        """The teacher's reports."""
        return state.report[rows]

    def remainder(self, state: GameState, rows: Indices) -> Tokens:
        """What the expert Listener, who knows the target, still has to output in its turn."""
        targets = widen(state.target[rows], 2 * self.moves.limit)
        places = state.lengths[LISTENER][rows, None] + np.arange(self.moves.limit)
        return np.take_along_axis(targets, places, axis=1)

    def right_actions(self, state: GameState, rows: Indices) -> Mask:
        """[rows, actions]: all that a Listener who knew the target could do next."""
        action = self.outputs[LISTENER].actions_of(self.remainder(state, rows), 1)
        return np.asarray(action == np.arange(self.outputs[LISTENER].actions))

    def whereabouts(self, state: GameState, rows: Indices) -> Indices:
        """The Speaker's cell that a report has to tell: the Listener's, or the goal. Or else -1."""
        return np.full(len(rows), -1)

    def answer(
        self, agent: Any, state: GameState, rows: Indices, rng: np.random.Generator | None
    ) -> Tokens:
        """The Listener's outputs, from a `Pair`."""
        walks: Tokens = agent.listen(state.heard[rows], rng)
        return walks
