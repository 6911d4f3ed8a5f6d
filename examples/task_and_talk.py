"""Task & Talk (Kottur et al. 2017): when does a language of questions and answers compose?

brica study examples/task_and_talk.py --out runs/papers
"""

import numpy as np
from torch import nn

import brica_agents
import brica_env
from brica_agents.studies import Study, band, panels

TASKS = np.array([(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)])


class TaskAndTalk(brica_env.GroundedWorld):
    """The Speaker sees an object. The Listener must name two of its attributes, in order."""

    actions = tuple(f"{name}{value}" for name in ("COLOUR", "SHAPE", "STYLE") for value in "1234")
    max_moves, split_by = 2, ("object",)

    def sample(self, count, rng):
        things, tasks = rng.integers(4, size=(count, 3)), rng.integers(6, size=count)
        return {"object": things, "task": tasks, "right": 0 * tasks, "named": 0 * tasks}

    def move(self, state, actions):
        asked = TASKS[state["task"], state["named"] % 2]
        is_right = actions == 4 * asked + state["object"][np.arange(len(asked)), asked]
        right = state["right"] + is_right * (state["named"] < 2)
        return state | {"right": right, "named": state["named"] + 1}

    def success(self, state):
        return state["right"] == 2

    def distance(self, state):
        return 2 - state["right"]

    def perceive(self, state, role):
        name, values = ("object", 4) if role == "speaker" else ("task", 6)
        return {name: state[name][..., None] == np.arange(values)}


class Bot(brica_agents.Policy):
    """A GRU. An answerer that forgets has only the object and the latest question."""

    def __init__(self, shapes, actions, hidden, role, forgets=False):
        super().__init__()
        self.memory_size, self.forgets = hidden, forgets and role == "speaker"
        self.parts = (
            ["object", "report"]
            if role == "speaker"
            else ["task", "utterance", "report", "steps", "round", "report_steps"]
        )
        self.see = nn.ModuleDict({n: nn.Linear(np.prod(shapes[n]), hidden) for n in self.parts})
        for layer in self.see.values():
            nn.init.normal_(layer.weight, std=1.0)
        self.gru, self.out = nn.GRUCell(hidden, hidden), nn.Linear(hidden, actions + 1)

    def forward(self, observation, memory):
        seen = sum(see(observation[name].flatten(1)) for name, see in self.see.items())
        memory = self.gru(seen.relu(), memory * (not self.forgets))
        return self.out(memory)[:, 1:], self.out(memory)[:, 0], memory


GAME = {"world": TaskAndTalk, "exchanges": 2, "max_words": 1, "split_sizes": (0.8, 0, 0.2)}
GAME |= {"arch": Bot, "hidden": 64, "fixed_length": True, "algorithm": "reinforce"}
BOTS = {"large": (64, 64, False), "small": (3, 4, False), "forgetful": (3, 4, True)}


def trials(plan):
    shared, found = GAME | {"communication_epochs": plan.pick(1, 30, 300)}, []
    for name, (questions, answers, forgets) in BOTS.items():
        own = {"report_vocab_size": questions, "vocab_size": answers}
        own["arch_options"] = {"forgets": forgets}
        found += plan.trials([], plan.pick(2, 5, 20), {"bots": name}, **shared, **own)
    return found


def figure(results):
    drawn, axes = panels(1, 2)
    for ax, column in zip(axes, ("train_success", "success"), strict=True):
        for name, rows in results.groupby("bots"):
            band(ax, rows, "epoch", column, name)
    return drawn


STUDY = Study("task-and-talk", "Task & Talk", trials, figure, [])
