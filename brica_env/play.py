"""A person plays the Listener, with the arrow keys."""

from dataclasses import replace

from .envs.single import ListenerEnv
from .errors import InputError
from .game.rules import END, FIRST_ACTION
from .trajectories import MOVES

STOP_KEYS, QUIT_KEYS = ("return", "enter", "space"), ("escape", "q", None)
MOVES_A_SECOND = 7


def play(
    env: ListenerEnv, seed: int | None = None, trajectory: str | None = None
) -> tuple[int, int]:
    """Play until the window is closed. Returns the episodes won and those finished."""
    from .render.window import Window

    actions = env.language.vocabulary.names(env.language.listener.symbols)
    if not set(actions) <= MOVES.keys():
        raise InputError(f"{env.language.name} has actions that no arrow key makes; play another")
    keys = {name.lower(): FIRST_ACTION + i for i, name in enumerate(actions)}
    keys |= dict.fromkeys(STOP_KEYS, END)
    env.reset(seed=seed, options={"trajectory": trajectory})
    window, won, played, over = Window(), 0, 0, False
    try:
        if not window.visible:
            raise InputError("there is no display to open a window on; use `brica render` instead")
        while True:
            footnote = "Arrow keys move, Enter stops, Esc quits"
            if over:
                footnote = f"{won} of {played} so far. Enter for another, Esc quits"
            window.show(replace(env.scene(), secret=not over, footnote=footnote), MOVES_A_SECOND)
            if (key := window.next_key()) in QUIT_KEYS:
                return won, played
            if over and key in STOP_KEYS:
                env.reset()
                over = False
            elif not over and key in keys:
                _, _, over, _, info = env.step(keys[key])
                won, played = won + info.get("success", 0), played + over
    finally:
        window.close()
