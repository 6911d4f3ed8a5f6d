"""A person plays the Listener, at the keyboard."""

from dataclasses import replace

from .envs.single import ListenerEnv
from .errors import InputError
from .game.rules import END, FIRST_ACTION
from .render.poses import JUMP, LEFT, LOOK, RIGHT, RUN, WALK
from .trajectories import MOVES

STOP_KEYS, QUIT_KEYS = ("return", "enter", "space"), ("escape", "q", None)
MOVES_A_SECOND = 7
CONTROLS = {
    "Arrow keys move": {move: move.lower() for move in MOVES},
    "Left, Right turn; Up walks; R, J, L run, jump, look": {
        LEFT: "left",
        RIGHT: "right",
        WALK: "up",
        RUN: "r",
        JUMP: "j",
        LOOK: "l",
    },
}
"""For each kind of world, a hint and the key of each action."""


def play(
    env: ListenerEnv, seed: int | None = None, trajectory: str | None = None
) -> tuple[int, int]:
    """Play until the window is closed. Returns the episodes won and those finished."""
    from .render.window import Window

    actions = env.language.vocabulary.names(env.language.listener.symbols)
    hint = next((hint for hint, known in CONTROLS.items() if set(actions) <= known.keys()), None)
    if hint is None:
        raise InputError(f"{env.language.name} has actions that no key makes; play another")
    keys = {CONTROLS[hint][name]: FIRST_ACTION + i for i, name in enumerate(actions)}
    keys |= dict.fromkeys(STOP_KEYS, END)
    env.reset(seed=seed, options={"trajectory": trajectory})
    window = Window(played=True)
    won, played, over = 0, 0, False
    try:
        if not window.visible:
            raise InputError("there is no display to open a window on; use `brica render` instead")
        while True:
            footnote = f"{hint}. Enter stops, Esc quits"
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
