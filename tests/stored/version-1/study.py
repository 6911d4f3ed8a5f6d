"""The study whose folder is stored beside it."""

from brica_agents.studies import Check, Claim, Study, at_generation, band, panels

NETWORKS = {
    "transformer": {"layers": 1, "tied": False},
    "lstm": {"layers": 2, "attention": "additive"},
}


def trials(plan):
    sizes = {"hidden": 4, "max_segments": 1, "epochs": 2, "epoch_size": 64, "lr": 0.03}
    return [
        trial
        for arch, options in NETWORKS.items()
        for trial in plan.trials(
            ["forward"], 1, {"net": arch}, arch=arch, arch_options=options, **sizes
        )
    ]


def figure(results):
    drawn, (ax,) = panels(1, 1)
    band(ax, results, "epoch", "loss")
    return drawn


claim = Claim("loss", "The loss is positive.", [Check("loss", at_generation(0, "loss"), above=0)])
STUDY = Study("stored", "A stored study", trials, figure, [claim])
