"""Where an agent looks while it speaks and while it listens."""

import os

from matplotlib.figure import Figure

from brica_env.errors import InputError
from brica_env.io.paths import user_path

from ..agent import NeuralAgent
from ..networks import evaluating
from .plots import plain, save_figure


def plot_attention(agent: NeuralAgent, trajectory: str, out: str | os.PathLike[str]) -> None:
    """Save two maps: the agent describing a trajectory, and following its own description.

    Args:
        agent: A trained agent whose network has attention. With one role, it gets one map.
        trajectory: Such as "LEFT UP UP".
        out: A .png, .pdf or .svg file.
    """
    if not isinstance(agent, NeuralAgent):
        raise InputError(f"{agent!r:.80} is not a trained agent; give brica_agents.load(run)")
    if agent.has_policy:
        raise InputError("a Policy has no attention to show; train a network with `arch='lstm'`")
    if user_path(out).suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"cannot tell the format of {out}; end its name in .png, .pdf or .svg")
    meaning = agent.language.meaning(trajectory)
    said = (agent if "speaker" in agent.roles else agent.language).speak(meaning)
    names = agent.vocabulary.names
    turns = {"speaker": (meaning, said), "listener": (said, agent.listen(said))}
    figure = Figure(figsize=(5 * len(agent.roles), 5), layout="constrained")
    axes = figure.subplots(1, len(agent.roles), squeeze=False)[0]
    for ax, role in zip(axes, agent.roles, strict=True):
        network = agent.part(role).autograd.network
        sides = turns[role]
        source, target = (agent.autograd.tensor(side) for side in sides)
        with evaluating(network):
            weights = network.attention_weights(source, target[:, :-1])
        if weights is None:
            raise InputError(
                f"this {type(network).__name__} has no attention to show; train one with attention,"
                " or define attention_weights(source, tokens) on your own"
            )
        image = ax.imshow(weights[0].cpu().numpy(), cmap="Blues", vmin=0, vmax=1)
        read = ["SOS", *names(source[0].tolist()), "EOS"]
        written = [*names(target[0].tolist()), "EOS"]
        ax.set_xticks(range(len(read)), map(plain, read), rotation=90)
        ax.set_yticks(range(len(written)), map(plain, written))
        ax.set(title=role.title(), xlabel="input", ylabel="output")
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="attention")
    save_figure(figure, [user_path(out)])
