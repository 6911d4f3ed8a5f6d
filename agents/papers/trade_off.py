"""Word order against case marking, at the protocol of NeLLCom (Lian, Bisazza and Verhoef 2023)."""

from typing import Any

from brica_agents import NeuralAgent
from brica_agents.studies import Check, Claim, Plan, Study, Trial, after, curves_of, minus
from brica_env import Episodes

FIXED = {"name": "fixed", "world": "scenes", "orders": "SOV"}
FLEXIBLE = {"name": "flexible", "world": "scenes", "orders": "SOV OSV"}
"""Both mark the object in two utterances of three."""
CURVES = {
    "sampled_marked": "share with a marker",
    "sampled_order_entropy": "entropy of the order (bits)",
    "sampled_success": "success",
}
AGENTS: dict[str, Any] = {"arch": "gru", "arch_options": {"attention": "none", "tied": False}}
LEARNING: dict[str, Any] = {"split_sizes": (2 / 3, 0, 1 / 3), "epoch_size": 480, "batch_size": 32}
LEARNING |= {"samples": 1, "patience": 0, "optimiser": "adam", "lr": 0.01, "entropy_bonus": 0}


def understanding(played: Episodes, speaker: NeuralAgent, listener: NeuralAgent) -> Any:
    """The Speaker's reward is the log-probability that the Listener gives to the meaning."""
    return listener.log_prob("listener", played.heard, played.targets)


def trials(plan: Plan) -> list[Trial]:
    epochs = plan.pick(3, 60, 60)
    sizes = dict.fromkeys(("speaker_hidden", "listener_hidden"), plan.pick(16, 128, 128))
    lengths = {"epochs": epochs, "communication_epochs": epochs}
    settings: dict[str, Any] = AGENTS | LEARNING | sizes | lengths
    settings |= {"communication_lr": 0.01, "reward": understanding}
    return plan.trials([FIXED, FLEXIBLE], plan.pick(2, 5, 20), **settings)


def more_marking(phase: str) -> Any:
    return minus(*(after(phase, "sampled_marked", language=name) for name in ("flexible", "fixed")))


def by_talking(column: str, language: str) -> Any:
    return minus(*(after(p, column, language=language) for p in ("communication", "learning")))


MATCHING = [Check("marking: flexible - fixed", more_marking("learning"), above=-0.1, below=0.1)]
TRADE_OFF = [
    Check("marking: flexible - fixed", more_marking("communication"), above=0),
    Check("change of marking, fixed", by_talking("sampled_marked", "fixed")),
    Check("change of marking, flexible", by_talking("sampled_marked", "flexible")),
]
REGULARITY = [
    Check("change of order entropy", by_talking("sampled_order_entropy", "flexible"), below=0),
    Check("change of success", by_talking("sampled_success", "flexible"), above=0),
]
CLAIMS = [
    Claim("learning", "After learning alone, both orders are marked equally often.", MATCHING),
    Claim("trade-off", "After communication, flexible order is marked more often.", TRADE_OFF),
    Claim("regularity", "Communication makes flexible order more regular and clear.", REGULARITY),
]
TITLE = "Word order against case marking"
STUDY = Study(
    "trade-off", TITLE, trials, curves_of(CURVES, "language"), CLAIMS, curves=list(CURVES)
)
