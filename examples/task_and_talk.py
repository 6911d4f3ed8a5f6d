"""Task & Talk (Kottur et al. 2017): `brica study examples/task_and_talk.py --out runs/papers`."""

import numpy as np
import torch
from torch import nn

import brica_agents
import brica_env
from brica_agents.studies import Check, Claim, Study, at_generation, curves_of, minus

TASKS = np.array([(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)])


class TaskAndTalk(brica_env.GroundedWorld):
    """The Speaker sees an object. The Listener must name two of its attributes, in order."""

    actions = tuple(f"{name}{value}" for name in ("COLOUR", "SHAPE", "STYLE") for value in "1234")
    max_moves, split_by = 2, ("object",)

    def sample(self, count, rng):
        things, tasks = rng.integers(4, size=(count, 3)), rng.integers(6, size=count)
        return {"object": things, "task": tasks, "wrong": 0 * tasks + 2, "named": 0 * tasks}

    def move(self, state, actions):
        named, asked = state["named"], TASKS[state["task"], state["named"] % 2]
        is_right = actions == 4 * asked + state["object"][np.arange(len(asked)), asked]
        return state | {"wrong": state["wrong"] - is_right * (named < 2), "named": named + 1}

    def success(self, state):
        return state["wrong"] == 0

    def distance(self, state):
        return state["wrong"]

    def perceive(self, state, role):
        name, values = ("object", 4) if role == "speaker" else ("task", 6)
        return {name: state[name][..., None] == np.arange(values)}


class Bot(brica_agents.Policy):
    def __init__(self, shapes, actions, hidden, role, forgets=False):
        super().__init__()
        self.remembers = role == "listener" or not forgets
        self.memory_size = 2 * (shapes["report"][1] + shapes["utterance"][1])
        self.parts = list(shapes) if self.remembers else ["object", "report"]
        inputs = self.memory_size + sum(np.prod(shapes[name]) for name in self.parts)
        first = nn.Linear(inputs, hidden), nn.LayerNorm(hidden), nn.ReLU()
        rest = nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, 1 + actions)
        self.layers = nn.Sequential(*first, *rest)

    def forward(self, observation, memory):  # The memory has the words of each exchange.
        words = torch.cat([observation["report"], observation["utterance"]], dim=2)
        is_now = observation.ids("round")[..., None] == torch.arange(2).to(words)[:, None]
        memory = torch.where(is_now, words, memory.unflatten(1, (2, -1))).flatten(1)
        seen = [observation[name].flatten(1) for name in self.parts]
        outputs = self.layers(torch.cat([memory * self.remembers, *seen], dim=1))
        return outputs[:, 1:], outputs[:, 0], memory


def trials(plan):
    game = {"world": TaskAndTalk, "exchanges": 2, "max_words": 1, "split_sizes": (0.8, 0, 0.2)}
    game |= {"arch": Bot, "hidden": 64, "fixed_length": True, "algorithm": "reinforce"}
    game |= {"lr": 0.005, "samples": 8, "discount": 1, "entropy_bonus": 0.1}
    game |= {"move_entropy_bonus": 0.05, "communication_epochs": plan.pick(1, 70, 500)}
    large = {"report_vocab_size": 64, "vocab_size": 64}
    small = {"report_vocab_size": 3, "vocab_size": 4, "arch_options": {"forgets": True}}
    bots = {"large": large, "small": small}
    return [t for n in bots for t in plan.trials([], 5, {"bots": n}, **game, **bots[n])]


COLUMNS = {"train_success": "success on training objects", "success": "on held-out objects"}
seen, unseen = ({b: at_generation(0, c, bots=b) for b in ("large", "small")} for c in COLUMNS)
LEARNED = {b: Check(f"success in training, {b}", seen[b], above=0.9) for b in seen}
DROP = Check("held out - training", minus(unseen["large"], seen["large"]), below=-0.25)
GAIN = Check("held out: small - large", minus(unseen["small"], unseen["large"]), above=0)
ROTE = Claim("rote", "With many words, pairs succeed without composing.", [LEARNED["large"], DROP])
FEW = Claim("few", "With few words and no memory, they generalise.", [LEARNED["small"], GAIN])
STUDY = Study("task-and-talk", "Task & Talk", trials, curves_of(COLUMNS, "bots"), [ROTE, FEW])
