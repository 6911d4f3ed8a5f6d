"""With attention, iconic orders are learned within one epoch, so measure ten times in it.

Run it with `brica study examples/first_epoch.py --out runs/first-epoch`.
"""

from brica_agents.studies import Check, Claim, Study, band, minus, panels, speed

LANGUAGES = ["forward", "forward-markers", "backward", "backward-markers"]
SPEAKER, LISTENER = "speaker_accuracy", "listener_accuracy"


def trials(plan):
    return plan.trials(LANGUAGES, plan.pick(2, 10, 20), epoch_size=7072, epochs=10, patience=0)


def figure(results):
    drawn, axes = panels(1, 2, sharey=True)
    for ax, column in zip(axes, (SPEAKER, LISTENER), strict=True):
        for language, rows in results.groupby("language"):
            style = {"color": "#0072b2" if "forward" in language else "#d55e00"}
            band(ax, rows, "epoch", column, language, ls="--" if "-" in language else "-", **style)
        ax.set(xlabel="tenths of the first epoch", ylabel=column.replace("_", " "), ylim=(0, 1.03))
    ax.legend(frameon=False)
    return drawn


def faster(name, column, first, second):
    gap = minus(speed(column, first), speed(column, second))
    role = column.split("_")[0].title()
    check = Check(f"{role} speed: {first} - {second}", gap, above=0)
    return Claim(name, f"The {role} learns {first} faster than {second}.", [check])


CLAIMS = [
    faster("4a", SPEAKER, "forward", "backward"),
    faster("5a", LISTENER, "backward", "forward"),
    faster("6a", SPEAKER, "forward", "forward-markers"),
    faster("6b", SPEAKER, "backward", "backward-markers"),
    faster("7a", LISTENER, "backward-markers", "backward"),
]
STUDY = Study("first-epoch", "Inside the first epoch", trials, figure, CLAIMS)
