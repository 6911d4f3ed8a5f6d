"""A person plays the Listener, at the keyboard."""

from dataclasses import replace

from .envs.single import ListenerEnv
from .errors import InputError
from .game.rules import END, FIRST_ACTION

STOP_KEYS = ("return", "enter", "space")
QUIT_KEYS = ("escape", "q", None)
MOVES_A_SECOND = 7


def _hint(keys: dict[str, str]) -> str:
    if all(key == action.lower() for action, key in keys.items()):
        return "Arrow keys move"
    names = {action: action.removeprefix("I_").replace("_", " ").lower() for action in keys}
    return ", ".join(f"{key.title()}: {names[action]}" for action, key in keys.items())


def play(
    env: ListenerEnv, seed: int | None = None, trajectory: str | None = None
) -> tuple[int, int]:
    """Play until the window is closed. Returns the episodes won and those finished."""
    from .render.window import Window

    actions = env.language.vocabulary.names(env.language.listener.symbols)
    world_keys = env.rules.world.keys
    if not set(actions) <= world_keys.keys():
        raise InputError(f"{env.language.name} has actions that no key makes; play another")
    hint = _hint({action: world_keys[action] for action in actions})
    keys = {world_keys[action]: FIRST_ACTION + place for place, action in enumerate(actions)}
    keys |= dict.fromkeys(STOP_KEYS, END)
    env.reset(seed=seed, options={"trajectory": trajectory})
    window = Window(played=True)
    won = 0
    played = 0
    over = False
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
                if over:
                    played += 1
                    won += int(info["success"])
    finally:
        window.close()
