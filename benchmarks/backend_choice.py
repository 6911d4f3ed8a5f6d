"""Where the fused backend stops being the faster, which is what `--backend auto` must know."""

from functools import partial

import measure  # First, since it limits the threads.  # isort: skip
import numpy as np

import brica_env
from brica_agents import Config
from brica_agents.backends import make_backend
from brica_agents.backends.base import Backend, Lesson
from brica_agents.backends.optimiser import Optimiser
from brica_agents.networks import LSTM, build_network

language = brica_env.language("forward-markers")
corpus, rng = language.task().train, np.random.default_rng(0)


def learn(backend: Backend, optimiser: Optimiser, batch_size: int, updates: int) -> float:
    rows = rng.integers(len(corpus.meanings), size=batch_size * updates)
    lesson = Lesson.merged(corpus.meanings[rows], corpus.sample(rows, 1, rng), batch_size)
    backend.learn(lesson, optimiser)
    return updates


for batch_size in (1, 32, 256):
    for hidden in (64, 128, 256):
        contenders = {}
        for name in ("torch", "fused"):
            network = build_network(LSTM, len(language.vocabulary), hidden, {}, 0)
            config = Config(language=language, backend=name)
            parts = make_backend(network, language, config), Optimiser(network, 1e-3), batch_size
            learn(*parts, 1)
            contenders[name] = partial(
                learn, *parts, max(1, 1024 // hidden // (batch_size // 64 + 1))
            )
        timings = measure.seconds_per_unit(contenders)
        measure.report(f"An update: hidden {hidden}, batch {batch_size}", timings, "ms", 1e3)
