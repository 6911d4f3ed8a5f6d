"""Where an agent looks while it speaks and while it listens."""

import os
from pathlib import Path

import torch
from matplotlib.figure import Figure

from brica_env.arrays import lengths
from brica_env.errors import InputError

from .agent import NeuralAgent
from .backends.autograd import framed
from .plots import plain, save_figure


@torch.no_grad()
def plot_attention(agent: NeuralAgent, trajectory: str, out: str | os.PathLike[str]) -> None:
    """Save two maps: the agent describing a trajectory, and following its own description."""
    if Path(out).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"cannot tell the format of {out}; end its name in .png, .pdf or .svg")
    meaning = agent.language.meaning(trajectory)
    said = agent.speak(meaning)
    names, device = agent.vocabulary.names, next(agent.network.parameters()).device
    figure = Figure(figsize=(10, 5), layout="constrained")
    turns = {"Speaker": (meaning, said), "Listener": (said, agent.listen(said))}
    for ax, (role, sides) in zip(figure.subplots(1, 2), turns.items(), strict=True):
        network = (agent if role == "Speaker" else agent.listener).network.eval()
        source, target = (framed(side[:, : lengths(side)[0]]) for side in sides)
        ids = (torch.as_tensor(frame, device=device).long() for frame in (source, target[:, :-1]))
        weights = network.attention_weights(*ids)
        if weights is None:
            raise InputError(
                f"this {type(network).__name__} has no attention to show; train one with attention,"
                " or define attention_weights(source, tokens) on your own"
            )
        image = ax.imshow(weights[0].cpu().numpy(), cmap="Blues", vmin=0, vmax=1)
        read, written = ["SOS", *names(source[0]), "EOS"], [*names(target[0]), "EOS"]
        ax.set_xticks(range(len(read)), map(plain, read), rotation=90)
        ax.set_yticks(range(len(written)), map(plain, written))
        ax.set(title=role, xlabel="input", ylabel="output")
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="attention")
    save_figure(figure, [Path(out)])
