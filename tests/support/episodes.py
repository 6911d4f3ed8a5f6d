"""Digests of seeded `v0` episodes. `python tests/support/episodes.py` prints them as JSON."""

import hashlib
import json
from itertools import product

import gymnasium as gym
import numpy as np

import brica_env

SHARED = [["a b", "b x"], ["b", "x a"], ["b c a", "c"], ["c", "a a x"], ["a", "x"]]
OWN_WORDS = [["UP", "haut"], ["LEFT UP", "gauche haut"], ["DOWN", "bas"], ["UP UP", "haut haut"]]
GAMES = {
    "default": {},
    "free": {"language": "free-markers", "max_segments": 2, "reward": "dense", "split_seed": 3},
    "pressures": {
        "max_segments": 2,
        "reward": "dense",
        "word_cost": "0@2,0.1@20",
        "substitution": 0.2,
        "deletion": 0.2,
        "zipf": 1.0,
        "max_words": 4,
    },
    "distance": {"language": "long-distance", "split": "test"},
    "scan": {"language": "scan-jump", "reward": "dense"},
    "shared-symbols": {"language": {"pairs": {"all": SHARED}}, "reward": "dense"},
    "own-words": {"language": {"pairs": {"all": OWN_WORDS}}, "reward": "dense"},
}
KINDS = ("aec", "parallel", "Listener", "Speaker", "Listener-vector", "Speaker-vector")


def feed(digest, value):
    if isinstance(value, dict):
        feed(digest, sorted(value.items()))
    elif isinstance(value, tuple | list):
        for part in value:
            feed(digest, part)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        digest.update(f"{value.dtype}{value.shape}".encode() + value.tobytes())
    else:
        digest.update(repr(value.tolist() if isinstance(value, np.ndarray) else value).encode())


def steps(kind, options, obeys, count=400):
    """All that an environment hands out while it is played at random, perhaps within its masks."""
    rng = np.random.default_rng(0)

    def choose(actions, info):
        mask = info["action_mask"]
        if obeys:
            return (rng.random(mask.shape) * mask).argmax(axis=-1)
        return rng.integers(actions, size=mask.shape[:-1] or None)

    if kind == "aec":
        env = brica_env.env(render_mode="ansi", **options)
        env.reset(seed=1)
        for _ in range(count):
            if not env.agents:
                env.reset()
            yield env.agent_selection, env.last(), env.state(), env.render()
            _, _, over, _, info = env.last()
            env.step(None if over else choose(env.action_space("speaker_0").n, info))
    elif kind == "parallel":
        env = brica_env.parallel_env(**options)
        yield (last := env.reset(seed=1))
        for _ in range(count):
            actions = {a: choose(env.action_space(a).n, last[-1][a]) for a in env.agents}
            yield (last := env.step(actions))
            if not env.agents:
                yield (last := env.reset())
    elif kind.endswith("vector"):
        env = gym.make_vec(f"brica/{kind[:-7]}-v0", 7, render_mode="ansi", **options)
        yield (last := env.reset(seed=1))
        for _ in range(count // 4):
            yield (last := env.step(choose(env.single_action_space.n, last[-1]))), env.render()
    else:
        env = gym.make(f"brica/{kind}-v0", **options)
        yield (last := env.reset(seed=1))
        for _ in range(count):
            yield (last := env.step(choose(env.action_space.n, last[-1])))
            if last[2]:
                yield (last := env.reset())


def digest_of(game, kind, obeys):
    digest = hashlib.sha256()
    feed(digest, list(steps(kind, GAMES[game], obeys)))
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    cases = product(GAMES, KINDS)
    print(json.dumps({f"{g} {kind}": digest_of(g, kind, True) for g, kind in cases}, indent=1))
