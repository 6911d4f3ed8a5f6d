"""Listener resets (Li and Bowling 2019): does the language become easier to teach?

Run it with `brica study examples/listener_resets.py --out runs/recipes`.
"""

from functools import partial

from brica_agents.studies import Check, Claim, Study, at_generation, band, minus, panels

OBJECTS = {"world": "attributes", "attributes": 2, "values": 8}
SETTINGS = {"arch": "gru", "hidden": 32, "vocab_size": 12, "max_words": 2, "samples": 4}
SETTINGS |= {"lr": 0.005, "entropy_bonus": 0.02}


def recipe(generation, resets, rounds):
    speaker, listener = generation.new_agent("speaker"), generation.new_agent("listener")
    for nth in range(rounds):
        if nth and resets:
            generation.reset(listener)
        generation.communicate(speaker, listener, epochs=2)
    # The test: how fast a new Listener learns from the frozen Speaker, 5 updates an epoch.
    pupil = generation.new_agent("listener", name="pupil")
    generation.communicate(speaker, pupil, freeze="speaker", epochs=20, epoch_size=160)


def trials(plan):
    found = []
    for resets in (True, False):
        own = partial(recipe, resets=resets, rounds=plan.pick(2, 12, 50))
        seeds = plan.pick(2, 5, 20)
        found += plan.trials([OBJECTS], seeds, {"resets": resets}, recipe=own, **SETTINGS)
    return found


def lessons(results, resets):
    rows = results[results["phase"].str.endswith("pupil") & (results["resets"] == resets)]
    return rows.assign(updates=5 * (rows.groupby("run").cumcount() + 1))


def figure(results):
    drawn, (ax,) = panels(1, 1)
    for resets, label in (True, "Listener resets"), (False, "one Listener"):
        band(ax, lessons(results, resets), "updates", "train_success", label)
    ax.set(xlabel="updates of a new Listener", ylabel="its success", ylim=(0, 1.02))
    ax.legend()
    return drawn


def ease(resets):
    return lambda results: lessons(results, resets).groupby("seed")["train_success"].mean()


topsims = (at_generation(0, "topsim", resets=resets) for resets in (True, False))
checks = [
    Check("a new Listener's mean success: resets - none", minus(ease(True), ease(False)), above=0),
    Check("topsim: resets - none", minus(*topsims)),
]
claim = Claim("resets", "Resetting the Listener makes the language easier to teach.", checks)
STUDY = Study("resets", "Listener resets", trials, figure, [claim])
