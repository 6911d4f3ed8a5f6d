"""Neural iterated learning (Ren et al. 2020): does topographic similarity rise?

Run it with `brica study examples/neural_iterated_learning.py --out runs/recipes`.
"""

from brica_agents.studies import Check, Claim, Study, at_generation, band, minus, panels

OBJECTS = {"world": "attributes", "attributes": 2, "values": 8}
SETTINGS = {"arch": "gru", "hidden": 32, "vocab_size": 12, "max_words": 2, "samples": 4}
SETTINGS |= {"lr": 0.005, "entropy_bonus": 0.02, "epoch_size": 3200, "patience": 0}


def iterated(generation):
    """New agents learn a little from the last Speaker, and then they play."""
    speaker, listener = generation.new_agent("speaker"), generation.new_agent("listener")
    if generation.parent:
        generation.learn(speaker, generation.parent, updates=40, samples=1)
        generation.communicate(speaker, listener, freeze="speaker", epochs=1, epoch_size=640)
    generation.communicate(speaker, listener, epochs=2)


def unbroken(generation):
    """The control: one pair plays on."""
    pair = generation.parent or generation.new_agent(speaker_arch="gru")
    parts = [generation.copy_of(pair.part(role)) for role in ("speaker", "listener")]
    generation.communicate(*parts, epochs=2)


def trials(plan):
    sizes = {"seeds": plan.pick(2, 5, 10), "generations": plan.pick(1, 15, 80)}
    return [
        trial
        for recipe in (iterated, unbroken)
        for trial in plan.trials(
            [OBJECTS], labels={"condition": recipe.__name__}, recipe=recipe, **sizes, **SETTINGS
        )
    ]


def figure(results):
    drawn, axes = panels(1, 2)
    for ax, column in zip(axes, ("topsim", "train_success"), strict=True):
        for condition, rows in results[results["kept"]].groupby("condition"):
            band(ax, rows, "generation", column, condition)
        ax.set(xlabel="generation", ylabel=column.replace("_", " "), ylim=(0, 1.02))
    axes[0].legend()
    return drawn


first, last = (at_generation(number, "topsim", condition="iterated") for number in (0, -1))
control = at_generation(-1, "topsim", condition="unbroken")
checks = [
    Check("topsim: last generation - first", minus(last, first), above=0),
    Check("last topsim: iterated - unbroken", minus(last, control), above=0),
]
claim = Claim("iterated", "Iterated learning raises topographic similarity.", checks)
STUDY = Study("iterated", "Neural iterated learning", trials, figure, [claim])
