"""What a Listener does with a word: the same episodes, with that word changed or dropped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Indices, Mask, Tokens, closed_up, equal_rows, lengths
from ...core.game import Game
from ...core.players import Player, Script
from ...core.record import Episodes
from ...core.rollout import play
from ...core.state import LISTENER, SPEAKER
from ...metrics.information import causal_influence
from ...metrics.inputs import labels
from ...worlds.maze.game import MazeGame
from ...worlds.maze.tiles import FIRST_TILE
from ...worlds.perceived import Situations
from .distances import Meaning
from .speech import Speech

MOST_WORDS = 24
TRIED = 60
STATES = 20
MESSAGES = 32
REACH = 6
"""A maze's picture shows this many cells to each side of the start."""


class Trial(NamedTuple):
    """Some episodes, and the words that are heard in them. `place` is where a word was put."""

    rows: Indices
    words: Tokens
    place: int = 0


class Experiments:
    """Each experiment replaces the first utterance of some episodes, and watches the first walk.

    Args:
        rules: A game in which no move fails by chance.
        listener: It is greedy.
        situations: Some episodes.
        said: What the Speaker says first in each.
        rng: Chooses the episodes and the other words.
    """

    def __init__(
        self,
        rules: Game,
        listener: Player,
        situations: Situations,
        said: Tokens,
        rng: np.random.Generator,
    ) -> None:
        self._rules = rules
        self._listener = listener
        self._situations = situations
        self._said = said
        self._rng = rng
        self._decode = rules.language.vocabulary.decode
        self._usual = self._play(np.arange(len(said)), said)

    def _play(self, rows: Indices, words: Tokens) -> Episodes:
        heard = np.zeros((len(rows), self._rules.rounds, words.shape[1]), np.int32)
        heard[:, 0] = words
        speaker = Script(self._rules, SPEAKER, heard)
        rng = np.random.default_rng(0)
        maps = self._situations[rows]
        return play(self._rules, maps, speaker, self._listener, rng, overheard={SPEAKER: heard})

    def figures(self) -> dict[str, Any]:
        """The trials of all the words are played in one batch."""
        counts = Counter(word for row in self._said.tolist() for word in set(row) if word)
        words = sorted(word for word, _ in counts.most_common(MOST_WORDS))
        trials = {word: self._trials(word) for word in words}
        every = [trial for own in trials.values() for trial in own.values()]
        outcomes: list[Episodes] = []
        if every:
            played = self._play(
                np.hstack([t.rows for t in every]), np.vstack([t.words for t in every])
            )
            edges = np.cumsum([0, *(len(trial.rows) for trial in every)])
            outcomes = [played.take(np.arange(*span)) for span in pairwise(edges)]
        abouts = [
            self._about(word, {name: (trial, outcomes.pop(0)) for name, trial in own.items()})
            for word, own in trials.items()
        ]
        return self._influence() | {
            "success": _won_at_once(self._usual),
            "rounds": self._rules.rounds,
            "words": abouts,
        }

    def _influence(self) -> dict[str, float]:
        """Some of the Speaker's utterances are each forced on the Listener in some episodes."""
        states, messages = (self._rng.permutation(len(self._said))[:n] for n in (STATES, MESSAGES))
        forced = np.tile(self._said[messages], (len(states), 1))
        walks = self._play(states.repeat(len(messages)), forced).by_round.walked[:, 0]
        influence = causal_influence(labels(walks).reshape(len(states), -1))
        answers = self._rules.outputs[LISTENER]
        in_answers = np.log2(
            sum(len(answers.symbols) ** (n + 1.0) for n in range(min(answers.limit, 9)))
        )
        most = min(causal_influence(labels(self._said[messages])[None]), in_answers)
        return {"causal_influence": influence, "most_influence": max(most, influence)}

    def _trials(self, word: int) -> dict[str, Trial]:
        """The word is dropped, it is changed, and in a maze it is put into other utterances."""
        has_word = self._said == word
        rows = self._rng.permutation(np.flatnonzero(has_word.any(axis=1)))[:TRIED]
        places = has_word[rows].argmax(axis=1)
        dropped = self._said[rows]
        dropped[np.arange(len(rows)), places] = 0
        # The other word is one that the Speaker also says in that place.
        changed = self._said[rows]
        for place in set(places.tolist()):
            others = self._said[:, place][~np.isin(self._said[:, place], (0, word))]
            if len(others):
                changed[places == place, place] = self._rng.choice(others, (places == place).sum())
        is_changed = ~equal_rows(changed, self._said[rows])
        trials = {"dropped": Trial(rows, closed_up(dropped))}
        if is_changed.any():
            trials["changed"] = Trial(rows[is_changed], changed[is_changed])
        if isinstance(self._rules, MazeGame):
            place = _most_telling_place(has_word, *_ends(self._rules, self._usual))
            rows = self._rng.permutation(np.flatnonzero(lengths(self._said) > place))[:TRIED]
            trials["sends"] = Trial(rows, self._said[rows], place)
            trials["sends"].words[:, place] = word
        return trials

    def _about(self, word: int, outcomes: Mapping[str, tuple[Trial, Episodes]]) -> dict[str, Any]:
        return {
            "word": self._rules.language.vocabulary.names([word])[0],
            "share": float((self._said == word).any(axis=1).mean()),
            "success": _won_at_once(self._usual.take(outcomes["dropped"][0].rows)),
            "changed": None,
        } | {
            name: (self._sends if name == "sends" else self._effect)(*outcome)
            for name, outcome in outcomes.items()
        }

    def _effect(self, trial: Trial, played: Episodes) -> dict[str, Any]:
        rows, words, _ = trial
        before, after = self._usual.by_round.walked[rows, 0], played.by_round.walked[:, 0]
        differs = ~equal_rows(before, after)
        shown = differs.argmax()
        situation = self._situations[rows[shown, None]]
        texts = [self._decode(side[shown, None])[0] for side in (self._said[rows], words)]
        texts += [self._rules.walk_texts(situation, own[shown, None])[0] for own in (before, after)]
        return {
            "episodes": len(rows),
            "walks_changed": float(differs.mean()),
            "success": _won_at_once(played),
            "example": dict(zip(("said", "heard", "walk", "new_walk"), texts, strict=True)),
        }

    def _sends(self, trial: Trial, played: Episodes) -> dict[str, Any]:
        """Where the first walk ends if a word is put in one place, whatever stood there."""
        rules, (rows, _, place) = self._rules, trial
        assert isinstance(rules, MazeGame)
        up, right, kinds = _ends(rules, played)
        usual_up, usual_right, _ = _ends(rules, self._usual.take(rows))
        cells = Counter(
            zip(right.clip(-REACH, REACH).tolist(), up.clip(-REACH, REACH).tolist(), strict=True)
        )
        objects = Counter(rules.engine.tiles.names[kind] for kind in kinds if kind >= FIRST_TILE)
        return {
            "place": place + 1,
            "ends": [
                {"right": x, "up": y, "share": n / len(rows)} for (x, y), n in sorted(cells.items())
            ],
            "shift": {
                "right": float((right - usual_right).mean()),
                "up": float((up - usual_up).mean()),
            },
            "objects": {name: count / len(rows) for name, count in objects.most_common(3)},
        }


def _won_at_once(played: Episodes) -> float:
    return float((played.success & (played.last_round == 0)).mean())


def _most_telling_place(has_word: Mask, up: Indices, right: Indices, kinds: Indices) -> int:
    """The place at which a word explains most of the variance in where walks end, and on what."""
    outcomes = np.column_stack([up, right, kinds[:, None] == np.unique(kinds)]).astype(float)
    outcomes = (outcomes - outcomes.mean(axis=0)) / outcomes.std(axis=0).clip(0.5)
    counts = has_word.sum(axis=0)
    explained = np.square(has_word.T @ outcomes).sum(axis=1) / counts.clip(1)
    return int(np.lexsort((counts, explained))[-1])


def _ends(rules: MazeGame, played: Episodes) -> tuple[Indices, Indices, Indices]:
    """How far up and right of the start each first walk ends, and the kind of that cell."""
    rows = np.arange(len(played))
    trails = played.endings["trail"]
    ends = trails[rows, lengths(played.by_round.walked[:, 0])]
    up, right = rules.engine.geometry.offsets(trails[:, 0], ends)
    return up, right, played.situations["kinds"][rows, ends]


# Which of several candidate meanings the words follow.


MOST_ROWS = 6000
MOST_FLAGS = 400
RIDGE = 1.0
AS_GOOD = 0.03
"""A simpler candidate is preferred to one that predicts at most this much more of the words."""


def compared(
    candidates: Mapping[str, Sequence[Meaning]], speech: Speech, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """For each candidate, the held-out R² of the words given it, and of it given the words.

    The one that the words follow comes first. One that is constant, or that only repeats an
    earlier one, is left out.
    """
    rows = rng.permutation(len(speech.utterances))[:MOST_ROWS]
    is_known = np.arange(len(rows)) % 4 > 0
    found: list[dict[str, Any]] = []
    seen: list[bytes] = []
    for name, meanings in candidates.items():
        own = Speech(meanings, speech.utterances).take(rows)
        paired = own.coarse
        if (paired.meant == paired.meant[0]).all() or paired.meant.tobytes() in seen:
            continue
        seen.append(paired.meant.tobytes())
        by_place, attributes = _flags(paired.said), _flags(paired.meant)
        whole, utterance = (_flags(labels(side)[:, None]) for side in (paired.meant, paired.said))
        words = np.unique(paired.said)[:MOST_FLAGS]
        bag = np.column_stack([(paired.said == word).sum(axis=1) for word in words])
        found.append(
            {
                "name": name,
                "values": len(own.usual.rows),
                "predicts_words": _r_squared(np.hstack([attributes, whole]), by_place, is_known),
                "read_from_words": _r_squared(
                    np.hstack([by_place, bag, utterance], dtype=np.float32), attributes, is_known
                ),
            }
        )
    best = max((row["predicts_words"] for row in found), default=0)
    found.sort(key=lambda row: -row["predicts_words"])
    good = [row for row in found if row["predicts_words"] >= best - AS_GOOD]
    return sorted(good, key=lambda row: row["values"]) + found[len(good) :]


def _flags(ids: Any) -> NDArray[np.float32]:
    """One-hot columns for the commonest values of each column."""
    keys: Tokens = ids * ids.shape[1] + np.arange(ids.shape[1])
    kinds, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-counts, kind="stable"))
    flags = np.zeros((len(ids), MOST_FLAGS + 1), np.float32)
    np.put_along_axis(flags, np.minimum(ranks[inverse.reshape(ids.shape)], MOST_FLAGS), 1, axis=1)
    return flags[:, : min(len(kinds), MOST_FLAGS)]


def _r_squared(inputs: NDArray[Any], outputs: NDArray[Any], is_known: Mask) -> float:
    """The share of the outputs' variance that a ridge regression predicts on the other rows."""
    inputs = inputs - inputs[is_known].mean(axis=0)
    outputs = outputs - outputs[is_known].mean(axis=0)
    known = inputs[is_known]
    gram = known.T @ known + RIDGE * np.eye(inputs.shape[1], dtype=inputs.dtype)
    weights = np.linalg.solve(gram, known.T @ outputs[is_known])
    errors = outputs[~is_known] - inputs[~is_known] @ weights
    variance = np.square(outputs[~is_known]).sum()
    return max(0.0, float(1 - np.square(errors).sum() / variance)) if variance else 0.0
