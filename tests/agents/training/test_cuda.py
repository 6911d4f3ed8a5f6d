"""Every kind of training on a GPU. Without one, these tests are skipped."""

from contextlib import suppress

import pytest
import torch
from helpers import QUIET, ROOT, StopError
from things import clusters

import brica_env
from brica_agents import Config, load, train

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning"),
]
EXAMPLES = ROOT / "examples"
PATHS = {"language": "forward", "max_segments": 2}
TAUGHT = {"epochs": 2, "epoch_size": 256}
TALK = {"vocab_size": 12, "communication_epochs": 2, "epoch_size": 256}
ITEMS = {"world": "items", "world_options": {"file": clusters(each=30)}}
KINDS = {
    **{a: PATHS | TAUGHT | {"arch": a} for a in ("lstm", "gru", "transformer", "decoder-only")},
    "lineage": PATHS | TAUGHT | {"generations": 1, "best_of": 2, "teacher_forcing": 0.8},
    "seq2seq-reinforce": PATHS | TALK | {"arch": "lstm"},
    "seq2seq-gumbel": PATHS | TALK | {"arch": "lstm", "estimator": "gumbel"},
    "taught": TAUGHT | {"world": "maze-two-way", "generations": 1},
    "keys": TALK | {"world": "maze-keys"},
    "pixels": TALK | {"world": "maze-dark", "observation": "pixels"},
    "given-routes": TALK | {"world": "maze-dialogue", "given_routes": True},
    "given-planner": TALK | {"world": "maze-two-way", "given_routes": True},
    "items": TALK | ITEMS,
    "candidates": TALK | {"world": "attributes", "candidates": 4},
    "population": PATHS | TALK | {"population": 3},
    "frozen": PATHS | TALK | {"freeze": "listener"},
    "guided": PATHS | TALK | {"estimator": "reinforce", "positive_listening": 0.1},
    **{
        name: TALK | {"world": "maze-dialogue", "algorithm": name}
        for name in ("gumbel", "ppo", "reinforce", "labels", "autoencoder")
    },
    **{
        name: PATHS | TALK | {"algorithm": f"{EXAMPLES / name}.py:update"}
        for name in ("mappo", "q_learning")
    },
    **{
        name: TALK | {"world": "maze-open", "arch": f"{EXAMPLES / file}_policy.py:{name}"}
        for file, name in (("my", "Planning"), ("film", "FiLM"), ("transformer", "Attending"))
    },
}


def stop(row):
    raise StopError


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_resumes_to_the_same_result_and_opens_on_a_cpu(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("brica_env.evaluation.sets.EPOCH_EPISODES", 50)
    config = Config(**KINDS[kind], device="cuda")
    unbroken = train(config, tmp_path / "unbroken", **QUIET)
    with suppress(StopError):
        train(config, tmp_path / "broken", on_epoch=stop, **QUIET)
    resumed = train(config, tmp_path / "broken", resume=True, **QUIET)
    assert resumed.metrics() == unbroken.metrics()
    pairs = [load(resumed.path, trust=True, device=device) for device in ("cuda", "cpu")]
    assert next(pairs[0].network.parameters()).is_cuda
    on_gpu, on_cpu = (brica_env.rollout(pair, pair, episodes=50).said for pair in pairs)
    assert (on_gpu == on_cpu).all(axis=1).mean() > 0.8


@pytest.mark.parametrize(
    "settings",
    [
        PATHS | {"epochs": 60, "lr": 0.01},
        {"world": "maze-open", "epochs": 8},
        {"world": "maze-open", "vocab_size": 20, "communication_epochs": 8},
        {"world": "attributes", "vocab_size": 20, "communication_epochs": 8, "reward_only": True},
    ],
)
def test_agents_learn(settings, tmp_path):
    (summary,) = train(Config(**settings, device="cuda"), tmp_path, **QUIET).summaries()
    split = "train_" * ("reward_only" in settings)
    assert summary[f"{split}success"] > 0.8 > 0.3 > summary[f"{split}success_shuffled"]
