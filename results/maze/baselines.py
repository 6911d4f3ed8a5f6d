"""Success on 1,000 test maps of each level, for all but PPO. Writes baselines.csv.

Usage: python baselines.py RUN, after: brica train --language forward --out RUN
"""

import sys
from collections import defaultdict, deque
from pathlib import Path

import numpy as np
import pandas as pd

import brica_agents
import brica_env

LEVELS = "maze-open", "maze-rooms", "maze-corridors", "maze-two-way"
END = 1
STEPS = {2: (0, -1), 3: (0, 1), 4: (-1, 0), 5: (1, 0)}
"""Each move's action, and its rows and columns."""


def experts(**game):
    env = brica_env.vector_env(1000, split="test", **game)
    env.reset(seed=0)
    success, over = np.zeros((2, 1000), bool)
    while not over.all():  # Only each row's first episode counts.
        _, _, ended, _, infos = env.step(env.expert_action())
        success |= infos["listener_0"]["success"] & ~over
        over |= ended["listener_0"]
    return success.mean()


class Explorer:
    """Stops on each object that it has not tried. It heads for one in view, or else walks on."""

    def __init__(self, seeks):
        self.seeks = seeks
        self.tried = defaultdict(set)
        self.heading = {}
        self.rng = np.random.default_rng(0)

    def __call__(self, observations):
        return [self.act(row, text) for row, text in enumerate(observations)]

    def act(self, row, text):
        is_reporting = "report" in text and "left to report: 0" not in text
        if "my turn: no" in text or is_reporting:
            return END
        view = np.array([line.split() for line in text.partition("sees:\n")[2].splitlines()])
        middle = len(view) // 2
        queue, seen = deque([((middle, middle), END)]), set()
        while queue and self.seeks:
            (y, x), first = queue.popleft()
            if (y, x) in seen or not 0 <= min(y, x) <= max(y, x) < len(view) or view[y, x] == "#":
                continue
            if view[y, x] not in {".", *self.tried[row]}:
                if first == END:
                    self.tried[row].add(view[y, x])
                return first
            seen.add((y, x))
            for move, (down, right) in STEPS.items():
                queue.append(((y + down, x + right), move if first == END else first))
        free = [
            m for m, (down, right) in STEPS.items() if view[middle + down, middle + right] != "#"
        ]
        onward = [move for move in free if move ^ 1 != self.heading.get(row)]
        self.heading[row] = self.rng.choice(onward or free)
        return self.heading[row]


def with_channel_cut(level, seeks):
    listener = brica_env.PolicyAgent(listener=Explorer(seeks), world=level, observation="text")
    return brica_env.evaluate(listener, deletion=1)["success"]


agent = brica_agents.load(sys.argv[1])
rows = []
for level in LEVELS:
    three = brica_env.evaluate(agent, world=level, rounds=3)["by_round"]
    figures = {
        "experts, no slip": experts(world=level, slip=0),
        "experts": experts(world=level),
        "teacher": brica_env.evaluate(agent.language, world=level)["success"],
        "channel cut, random walk": with_channel_cut(level, seeks=False),
        "channel cut, explorer": with_channel_cut(level, seeks=True),
        "paper's agent, one round": brica_env.evaluate(agent, world=level, rounds=1)["success"],
        "paper's agent, first of three rounds": three[0]["success"],
        "paper's agent, three rounds": three[2]["success"],
    }
    rows += [{"level": level, "players": name, "success": value} for name, value in figures.items()]
table = pd.DataFrame(rows)
table.to_csv(Path(__file__).parent / "baselines.csv", index=False)
print(table.pivot(index="players", columns="level", values="success"))
