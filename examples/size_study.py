"""A study of your own. Run it with `brica study examples/size_study.py --out runs/size`."""

from brica_agents.studies import Check, Claim, Study, band, minus, panels, speed


def trials(plan):
    return [
        trial
        for hidden in (8, 32)
        for trial in plan.trials(
            ["noniconic1"],
            seeds=plan.pick(quick=2, standard=3, paper=5),
            labels={"size": hidden},
            hidden=hidden,
            max_segments=plan.pick(3, 4, 5),
            lr=0.005,
            epochs=10,
        )
    ]


def figure(results):
    drawn, (ax,) = panels(1, 1)
    for size, rows in results.groupby("size"):
        band(ax, rows, "epoch", "listener_accuracy", f"hidden size {size}")
    ax.set(xlabel="epoch", ylabel="Listener accuracy")
    ax.legend()
    return drawn


large, small = (speed("listener_accuracy", "noniconic1", size=size) for size in (32, 8))
check = Check("Listener speed: 32 units - 8 units", minus(large, small), above=0)
claim = Claim("size", "A larger Listener learns faster.", [check])
STUDY = Study("size", "Does size matter?", trials, figure, [claim])
