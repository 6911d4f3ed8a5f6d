"""What each epoch of communication records, of a pair or of a whole population."""

import warnings
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from brica_env import metrics
from brica_env.arrays import Floats, Tokens, lengths, spread
from brica_env.evaluation.sets import EVAL_UTTERANCES, features_of
from brica_env.languages.base import Corpus
from brica_env.metrics.topography import rank_correlation, relative_edit_distances

from ..reporting.progress import Row
from .evaluation import Evaluator
from .measures import mean_of_defined
from .partners import AnyAgent

TOPSIM_PAIRS = 20_000


class CommunicationEvaluator:
    """Each agent here speaks and listens: a pair is one, and a population has several."""

    def __init__(self, evaluator: Evaluator, agents: Mapping[str, AnyAgent]) -> None:
        self._evaluator = evaluator
        self._agents = agents
        train = evaluator.task.train.meanings
        self._train = self._some_meanings(evaluator.task.train)
        self._test = self._some_meanings(evaluator.task.test)
        self._attributes = features_of(evaluator.rules.language, self._train)
        self._by_rank = train[np.argsort(evaluator.rules.frequencies.ranks)[:EVAL_UTTERANCES]]

    def _some_meanings(self, corpus: Corpus) -> Tokens:
        rows = self._evaluator.rules.measured_rows(corpus)
        return corpus.meanings[rows[spread(len(rows), EVAL_UTTERANCES)]]

    def __call__(self) -> Row:
        """docs/communication.md defines the figures. A population's are means over its members."""
        rows = [self._evaluator(agent) | self._speech(agent) for agent in self._agents.values()]
        row = {key: mean_of_defined([row[key] for row in rows]) for key in rows[0]}
        partners = ~np.eye(len(rows), dtype=bool) if len(rows) > 1 else np.ones((1, 1), bool)
        row["train_success"] = float(self._understanding(self._train)[partners].mean())
        if len(rows) > 1:
            del row["sampled_success"]  # The evaluator lets an agent listen to itself.
            row["success"] = mean_of_defined(self._understanding(self._test)[partners].tolist())
            row["convergence"] = float(self._similarity()[partners].mean())
        return self._evaluator.with_own_figures(row, list(self._agents.values()))

    def matrices(self) -> Row:
        """For a population: who understands whom, with Speakers as rows, and who speaks alike."""
        if len(self._agents) == 1:
            return {}
        held_out = self._understanding(self._test)
        return {
            "members": list(self._agents),
            **({} if np.isnan(held_out).any() else {"understanding": held_out.tolist()}),
            "train_understanding": self._understanding(self._train).tolist(),
            "similarity": self._similarity().tolist(),
        }

    def _understanding(self, meanings: Tokens) -> Floats:
        agents = self._agents.values()
        speeches = [agent.speak(meanings) for agent in agents]
        split = "train" if meanings is self._train else "test"
        return np.array(
            [[self._evaluator.success(a, meanings, s, split) for a in agents] for s in speeches],
            float,
        )

    def _similarity(self) -> Floats:
        """1 less the edit distance between two agents' utterances, as a share of the longer."""
        speeches = [agent.speak(self._test) for agent in self._agents.values()]
        alike = np.eye(len(speeches))
        for (i, a), (j, b) in combinations(enumerate(speeches), 2):
            alike[i, j] = alike[j, i] = 1 - relative_edit_distances(a, b).mean()
        return alike

    def _speech(self, agent: AnyAgent) -> Row:
        said = agent.speak(self._train)
        with warnings.catch_warnings(action="ignore", category=metrics.UndefinedMetricWarning):
            row = {"topsim": metrics.topsim(self._attributes, said, eos=0, max_pairs=TOPSIM_PAIRS)}
        if len(self._by_rank):
            words = lengths(agent.speak(self._by_rank))
            row["length_rank_correlation"] = rank_correlation(np.arange(len(words)), words)
            for rank in 2 ** np.arange(len(words).bit_length()):
                row[f"length_from_rank_{rank}"] = float(words[rank - 1 : 2 * rank - 1].mean())
        return row
