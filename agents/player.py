"""Running a `Policy`: as a player of the game, and again over the steps that it has played."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brica_env import GameSpec, Role
from brica_env.arrays import Floats, Indices, Mask, Tokens, as_array
from brica_env.core import step, stepwise
from brica_env.core.game import Game
from brica_env.core.players import Actions, Player, Script
from brica_env.core.state import END, FIRST_ACTION, LISTENER, REPORT, SPEAKER, WAIT, GameState
from brica_env.vocabulary import EOS
from brica_env.worlds.items.game import ItemsGame

from .backends.autograd import Uniforms
from .buffers import MASKED, PolicyOutput, RolloutBuffer, joined, unroll
from .networks import evaluating
from .networks.policy import Observation, ObservationEncoder, Policy, plain_rules

ROWS_AT_ONCE = 4096
Guide = Callable[[GameState, Indices, np.random.Generator], Mask]
"""For some episodes of a state, the [rows, actions] that are right."""


class PolicyBackend:
    """A `Policy` on its device, in the role and the game that it was made for."""

    name = "torch"

    def __init__(
        self,
        network: Policy,
        role: int,
        game: GameSpec,
        device: torch.device,
        fixed_length: bool = False,
    ) -> None:
        self.network = network.to(device)
        self._fixed_length = fixed_length
        self.role = role
        self.device = device
        self._take_up(plain_rules(game))

    def _take_up(self, rules: Game) -> None:
        self.rules = rules
        self.encoder = ObservationEncoder(rules, self.role)
        self.space = Actions(rules, self.role)
        masks = np.where(self.space.masks(np.arange(REPORT + 1)), 0, MASKED)
        if self._fixed_length:
            masks[[SPEAKER, REPORT], END] = MASKED
        self.masks = torch.as_tensor(masks, dtype=torch.float32, device=self.device)
        """[turns, actions], to add to logits."""
        self._latest = rules, self

    def in_game(self, rules: Game) -> "PolicyBackend":
        """The same network in a game of the same form, which may have other items to look at."""
        if rules is not self._latest[0]:
            any_candidates = self.role == SPEAKER or self.network.any_candidates
            stepwise.require_same_form(rules, self.rules, self.role, any_candidates)
            other = self
            if isinstance(rules, ItemsGame):
                other = copy(self)
                other._take_up(plain_rules(rules.spec))
                other._latest = rules, other
            self._latest = rules, other
        return self._latest[1]

    def generate(
        self, role: Role, sources: Tokens, uniforms: Uniforms | None = None, temperature: float = 1
    ) -> Tokens:
        k = 1 if uniforms is None else uniforms.shape[1]
        outputs = np.zeros((len(sources) * k, role.limit), np.int32)
        for start in range(0, len(outputs), ROWS_AT_ONCE):
            rows = np.arange(start, min(start + ROWS_AT_ONCE, len(outputs)))
            player = PolicyPlayer(self.rules, self, temperature * (uniforms is not None))
            player.uniforms = None if uniforms is None else uniforms[rows // k, rows % k]
            outputs[rows] = stepwise.turn_alone(player, sources[rows // k])
        return outputs.reshape(len(sources), k, role.limit)

    def pick(self, heard: Tokens, candidates: Tokens, rng: np.random.Generator | None) -> Tokens:
        """The Listener's answers among candidates: its picks, or its walks if it learned those."""
        player = PolicyPlayer(self.rules, self, float(rng is not None))
        if rng is not None:
            player.uniforms = rng.random((len(heard), self.rules.moves.limit), np.float32)
        return stepwise.turn_alone(player, heard, candidates)

    def log_probabilities(self, role: Role, sources: Tokens, targets: Tokens) -> Floats:
        parts = [slice(n, n + ROWS_AT_ONCE) for n in range(0, len(sources), ROWS_AT_ONCE)]
        with evaluating(self.network):
            found = [
                self.log_prob(role, sources[rows], targets[rows], torch.double) for rows in parts
            ]
        return torch.cat(found).cpu().numpy() if found else np.zeros(0)

    def log_probabilities_in(self, state: GameState, said: Tokens) -> Floats:
        """[episodes]: of a Speaker's utterances, in episodes in which its first turn begins."""
        player = self._made_to_output(said)
        while (state.turn == SPEAKER).any():
            rng = np.random.default_rng(0)
            step.step(self.rules, state, {SPEAKER: player.act(state, rng)}, rng)
        with evaluating(self.network):
            output = unroll(self.network, player.buffer().batch(np.arange(len(said))))
        return np.bincount(output.batch.episodes, as_array(output.action_log_probs)).astype(float)

    def log_prob(
        self, role: Role, sources: Any, targets: Any, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """[rows]: the log-probability of each whole target, with a gradient."""
        output = self._forced(sources, targets)
        each = output.action_log_probs.to(dtype)
        return each.new_zeros(len(sources)).index_add(
            0, output.batch.tensor(output.batch.episodes), each
        )

    def logits(self, role: Role, sources: Any, targets: Any) -> tuple[Tensor, Tensor]:
        """[rows, steps, vocabulary] logits and [rows, steps] labels, as a `Seq2Seq` has them."""
        output = self._forced(sources, targets)
        batch = output.batch
        ids = batch.tensor([EOS, *role.symbols])
        at = batch.tensor(batch.episodes), batch.tensor(batch.times)
        shape = len(sources), len(batch.sizes)
        own = output.log_probs.new_zeros(*shape, len(ids))
        own[at] = output.log_probs[:, END : END + len(ids)]
        logits = own.new_full((*shape, len(self.rules.language.vocabulary)), -torch.inf)
        labels = ids.new_zeros(shape).index_put(at, ids[batch.actions - END])
        return logits.index_copy(2, ids, own), labels

    def _forced(self, sources: Any, targets: Any) -> PolicyOutput:
        """The steps of one turn in which it is made to output some targets."""
        player = self._made_to_output(as_array(targets))
        stepwise.turn_alone(player, as_array(sources))
        return unroll(self.network, player.buffer().batch(np.arange(len(sources))))

    def _made_to_output(self, targets: Tokens) -> "PolicyPlayer":
        scripted = Script(self.rules, self.role, targets[:, None])
        return PolicyPlayer(self.rules, self, 0, Guidance(following(scripted)), records=True)


def following(player: Player) -> Guide:
    """A guide for which another player's action is the only right one."""
    actions = np.arange(player.space.count)
    return lambda state, rows, rng: np.asarray(player.act(state, rng)[rows, None] == actions)


@dataclass(frozen=True)
class Guidance:
    """What a policy is told to do.

    Attributes:
        guide: Says which actions are right.
        forcing: The share of moves in which a right action is taken, and not the policy's own.
        guides_reports: Whether reports are guided too. Otherwise they are the policy's own.
    """

    guide: Guide
    forcing: float = 1.0
    guides_reports: bool = True


class PolicyPlayer(Player):
    """A policy as a player. At a `temperature` of 0 it is greedy.

    Attributes:
        epsilon: The share of steps in which it takes any open action at random.
        uniforms: [episodes, positions] numbers that decide the samples, instead of a generator.
    """

    takes_whole_turns = False

    def __init__(
        self,
        rules: Game,
        backend: PolicyBackend,
        temperature: float = 0,
        guidance: Guidance | None = None,
        records: bool = False,
    ) -> None:
        super().__init__(rules, backend.role)
        self._steps: list[dict[str, Any]] | None = [] if records else None
        self._states: list[GameState] = []
        self.epsilon = 0.0
        self.uniforms: Uniforms | None = None
        self._backend = backend.in_game(rules)
        self.temperature = temperature
        self._guidance = guidance
        self._thinks = guidance is None or guidance.forcing < 1
        """A policy that is told everything need not be run until it learns."""
        if guidance and REPORT in self.turns and not guidance.guides_reports:
            self._thinks = True

    def act(self, state: GameState, rng: np.random.Generator) -> Indices:
        backend = self._backend
        chosen = np.full(len(state.turn), WAIT, np.intp)
        rows = np.flatnonzero(state.is_turn_of(self.role))
        if not len(rows):
            return chosen
        turns = state.turn[rows]
        positions = state.steps[turns, rows]
        ids = backend.encoder.ids(self.rules.observe(state, self.role), rows).to(backend.device)
        memory, times = self._remembered(state, rows)
        logits = backend.masks[turns]
        values = logits.new_zeros(len(rows))
        if self._thinks:
            on_device = torch.as_tensor(rows, device=backend.device)
            if backend.network.training:  # Each update puts it back.
                backend.network.eval()
            with torch.no_grad():
                own, values, after, *_ = backend.network(
                    Observation(backend.encoder, ids), memory.index_select(0, on_device)
                )
                memory.index_copy_(0, on_device, after)
            logits = logits + own
        draws: Any = rng.random(len(rows)) if self._draws_anything() else None
        draws = draws if self.uniforms is None else self.uniforms[rows, positions]
        if self._thinks:
            chosen[rows] = _pick(logits, draws, self.temperature)
        actions = chosen[rows]
        if self.epsilon:
            any_open = _pick(backend.masks[turns], rng.random(len(rows)), 1)
            chosen[rows] = actions = np.where(
                rng.random(len(rows)) < self.epsilon, any_open, actions
            )
        right = np.zeros((len(rows), 0), bool)
        is_guided = np.zeros(len(rows), bool)
        if self._guidance:
            right = self._guidance.guide(state, rows, rng)
            is_guided = (turns != REPORT) | self._guidance.guides_reports
            blocked = torch.as_tensor(~right & is_guided[:, None], device=backend.device)
            actions = np.where(is_guided, _pick(logits + MASKED * blocked, draws, 1), actions)
            is_own = (turns == LISTENER) & (rng.random(len(rows)) >= self._guidance.forcing)
            chosen[rows] = np.where(is_own, chosen[rows], actions)
        if self._steps is not None:
            taken = torch.as_tensor(actions, device=backend.device)
            self._states.append(state.take(rows))
            self._steps.append(
                {
                    "ids": ids,
                    "actions": taken,
                    "log_probs": logits.log_softmax(dim=1).gather(1, taken[:, None])[:, 0],
                    "values": values,
                    "supervised": is_guided,
                    "targets": right,
                    "episodes": rows,
                    "times": times[rows],
                    "turns": turns,
                    "rounds": state.round[rows],
                    "positions": positions,
                    "whereabouts": self.rules.whereabouts(state, rows),
                    "right_moves": self._right_moves(state, rows, right),
                }
            )
        times[rows] += 1
        return chosen

    def _right_moves(self, state: GameState, rows: Indices, targets: Mask) -> Mask:
        """Those of a Listener that is told them, and those as a Speaker's turn begins."""
        if self._backend.rules.lists_meanings:
            return np.zeros((len(rows), 0), bool)
        moves = slice(FIRST_ACTION, self.rules.moves.actions)
        right = np.zeros((len(rows), moves.stop - moves.start), bool)
        if self.role == LISTENER:
            is_move = state.turn[rows, None] == LISTENER
            return targets[:, moves] & is_move if targets.size else right
        if (is_first := state.steps[SPEAKER, rows] == 0).any():
            right[is_first] = self.rules.right_actions(state, rows[is_first])[:, moves]
        return right

    def buffer(self, totals: Floats | None = None) -> RolloutBuffer:
        """The steps that it has recorded. `totals` is what each of their episodes earned in all."""
        assert self._steps
        backend = self._backend
        columns = joined(self._steps)
        for name in ("supervised", "targets"):
            columns[name] = torch.as_tensor(columns[name], device=backend.device)
        for name in ("rewards", "advantages", "returns"):
            columns[name] = torch.zeros_like(columns["values"])
        buffer = RolloutBuffer(backend.encoder, backend.masks, cache(self._global_state), **columns)
        if totals is not None:
            earned = np.concatenate([state.earned for state in self._states])
            later = buffer.by_time(earned, totals)[buffer.times + 1, buffer.episodes]
            buffer.rewards.copy_(buffer.tensor(later - earned))
        return buffer

    def _global_state(self) -> Tensor:
        sides = []
        for role in (SPEAKER, LISTENER):
            encoder = ObservationEncoder(self._backend.rules, role)
            views = ((self.rules.observe(s, role), np.arange(len(s.turn))) for s in self._states)
            ids = torch.cat([encoder.ids(*view) for view in views])
            sides.append(Observation(encoder, ids.to(self._backend.device)).flat())
        return torch.cat(sides, dim=1)

    def _draws_anything(self) -> bool:
        return self.uniforms is None and bool(self.temperature or self._guidance)

    def _remembered(self, state: GameState, rows: Indices) -> tuple[Tensor, Indices]:
        """The memory of every episode, and its number of steps. Both restart with the episode."""
        if self not in state.memories:
            size = len(state.turn), self._backend.network.memory_size * self._thinks
            memory = torch.zeros(size, device=self._backend.device)
            state.memories[self] = memory, np.zeros(len(state.turn), np.intp)
        memory, times = state.memories[self]
        is_new = (state.round[rows] == 0) & ~state.steps[self.turns][:, rows].any(axis=0)
        if times[rows[is_new]].any():
            memory[torch.as_tensor(rows[is_new], device=memory.device)] = 0
            times[rows[is_new]] = 0
        return memory, times

    def take_turn(
        self, state: GameState, turn: int, rows: Indices, rng: np.random.Generator
    ) -> Tokens:
        """The Speaker's whole utterances, which it makes on a copy of the episodes."""
        memory, times = self._remembered(state, rows)
        on_device = torch.as_tensor(rows, device=memory.device)
        own = state.take(rows)
        own.memories[self] = memory[on_device], times[rows]
        while (own.turn == SPEAKER).any():
            step.step(self._backend.rules, own, {SPEAKER: self.act(own, rng)}, rng)
        memory[on_device], times[rows] = own.memories[self]
        return own.said


def _pick(logits: Tensor, draws: Any, temperature: float) -> Indices:
    """For each row the likeliest action or, at a temperature, the one that a uniform draw hits."""
    if draws is None or not temperature:
        return np.asarray(logits.argmax(dim=1).cpu())
    edges = (logits / temperature).softmax(dim=1).cumsum(dim=1)
    points = torch.as_tensor(draws, dtype=edges.dtype, device=edges.device)[:, None]
    points = points.clamp(1e-7, 1 - 1e-6) * edges[:, -1:]
    return np.asarray((edges < points).sum(dim=1).cpu())


def right_moves(rules: Game) -> Guide:
    """A guide for a Listener that is free to find its own way."""
    return lambda state, rows, rng: rules.right_actions(state, rows)
