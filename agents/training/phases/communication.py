"""Agents learn from the game's reward: a Speaker with a Listener, or a population in pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from brica_env.arrays import as_array
from brica_env.game.kinds import Reconstruction
from brica_env.game.players import Script, player_for
from brica_env.game.record import Episodes
from brica_env.game.rollout import play
from brica_env.game.turns import LISTENER, ROLE_NAMES, SPEAKER
from brica_env.io.functions import CodeError, Function, blaming, name_of

from ...agent import NeuralAgent
from ...config.records import CommunicationSettings
from ...reporting.progress import Row
from ..communication_evaluation import CommunicationEvaluator
from ..evaluation import Evaluator
from ..learners import Learners
from ..partners import AnyAgent, fitted
from ..updates import ESTIMATORS
from .loop import Phase

PARTNER = "partner"
"""The name of an agent from elsewhere. It is frozen, and the run does not save it."""


def communication_phase(
    agents: Mapping[str, AnyAgent],
    pairs: Sequence[tuple[str, ...]],
    settings: CommunicationSettings,
    evaluator: Evaluator,
    phase: Phase,
) -> Row:
    """Let agents play, and learn from the reward. There is no validation: the last epoch is kept.

    Args:
        agents: By name.
        pairs: The names of a Speaker and a Listener. Each update draws one such pair.
        settings: How, and for how long.
        evaluator: Measures each epoch, and has the game.
        phase: Its seed, its checkpoint and its progress.

    Returns:
        The last epoch's row, with examples of speech, and for a population who understands whom.
    """
    rules = evaluator.rules
    measured = agents
    if len(pairs) == 1:
        measured = {"pair": fitted(rules, *(agents[name] for name in pairs[0]))}
    evaluate = CommunicationEvaluator(evaluator, measured)
    own = {n: a for n, a in agents.items() if n != PARTNER and isinstance(a, NeuralAgent)}
    learners = Learners(own, settings)
    reward = learners.function("reward", settings.reward)
    updates = settings.updates_an_epoch

    def train_epoch(rng: np.random.Generator) -> Row:
        losses = []
        rewards = []
        for update in range(updates):
            names = pairs[int(rng.integers(len(pairs)))]
            players = agents[names[0]], agents[names[1]]
            speaker, listener = (
                learners.of(name, role) if name in own and settings.freeze != role else None
                for role, name in zip(ROLE_NAMES, names, strict=True)
            )
            # A Listener that learns from its own walks must try some. Otherwise it is greedy.
            explores = settings.listener_loss == "reinforce" and listener is not None
            done = len(phase.history) * updates + update
            played = _play(*players, explores, rules, settings, done, rng)
            if reward is not None:
                played = _rewarded(reward, played, *players)
            losses.append(
                ESTIMATORS[settings.estimator](players, speaker, listener, played, settings)
            )
            rewards.append(played.rewards.mean())
            phase.show((update + 1) / updates)
        loss = float(np.mean(losses))
        figures = {"reward": float(np.mean(rewards)), "word_cost": float(played.word_costs[-1])}
        return {"loss": loss} | figures | learners.end_epoch(loss)

    networks = {name: agent.network for name, agent in own.items()}
    last = phase.run(networks, learners.states, settings.epochs, train_epoch, evaluate)
    examples = evaluator.examples(next(iter(measured.values())))
    return last | evaluate.matrices() | {"backend": learners.backend_name, "examples": examples}


def _play(
    speaker: AnyAgent,
    listener: AnyAgent,
    explores: bool,
    rules: Reconstruction,
    settings: CommunicationSettings,
    updates_done: int,
    rng: np.random.Generator,
) -> Episodes:
    """A batch of targets, with `settings.samples` episodes on each."""
    k = settings.samples
    situations = rules.draw(settings.batch_size, rng)
    # A network encodes a meaning once for all of its samples, which is faster than a turn each.
    said = speaker.outputs(rules.language.speaker, situations["target"], k, rng)
    speaking = Script(rules, SPEAKER, said.reshape(-1, 1, said.shape[2]))
    listening = player_for(rules, LISTENER, listener, samples=explores)
    episodes_played = updates_done * settings.batch_size * k
    return play(rules, situations.repeat(k), speaking, listening, rng, episodes_played)


def _rewarded(reward: Function, played: Episodes, *players: AnyAgent) -> Episodes:
    """The episodes with a user's rewards."""
    with blaming("reward", reward), torch.no_grad():
        given = reward(played.take(np.arange(len(played))), *players)
        rewards = as_array(given).astype(float)
    if rewards.shape != played.rewards.shape or not np.isfinite(rewards).all():
        is_misshapen = rewards.shape != played.rewards.shape
        fault = f"shape {list(rewards.shape)}" if is_misshapen else "a value that is not finite"
        raise CodeError(
            f"the reward {name_of(reward)} returned {fault}; return a number for each of the"
            f" {len(played.rewards)} episodes",
            "reward",
        )
    return replace(played, rewards=rewards)
