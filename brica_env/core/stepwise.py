"""What every agent needs that plays step by step on its own observations."""

import numpy as np

from ..arrays import Tokens, lengths
from ..errors import InputError
from ..worlds.items.game import ItemsGame
from ..worlds.reconstruction import ReconstructionGame
from .game import Game
from .players import Player, Script
from .rollout import follow, play
from .state import LISTENER, ROLE_NAMES, SPEAKER


def require_same_form(rules: Game, learned: Game, role: int, any_candidates: bool = False) -> None:
    """Refuse a game whose observations a policy cannot read."""
    ours, theirs = (game.form(role, any_candidates) for game in (rules, learned))
    mine, known = (game.words.vocabulary.names(game.words.symbols) for game in (rules, learned))
    if mine != known and rules.world.name == learned.world.name:
        raise InputError(
            f"the {ROLE_NAMES[role]} policy learned the words {known[0]} to {known[-1]}, and this"
            f" game has {mine[0]} to {mine[-1]}; keep its language"
        )
    if ours != theirs:
        kept = (
            "its `candidates` and `relabel`, and a maze's `size`, `view`, `objects` and `two_way`"
        )
        if isinstance(learned, ItemsGame):
            kept = "its `candidates`, " * (not any_candidates)
            shape = list(learned.world.items.shape)
            kept += f"its `match` and `relabel`, and items of the shape {shape}"
        raise InputError(
            f"the {ROLE_NAMES[role]} policy needs to see {learned.world.name}, and learned with"
            f" other observations; keep its language, {kept}"
        )


def turn_alone(
    player: Player,
    shown: Tokens,
    candidates: Tokens | None = None,
    rng: np.random.Generator | None = None,
) -> Tokens:
    """What a player says about some meanings, or does on hearing some utterances."""
    rules = player.rules
    if not isinstance(rules, ReconstructionGame):
        raise InputError(
            f"this policy needs to see {rules.world.name}; let it play there, as a partner, in"
            " evaluate() or in rollout()"
        )
    shown = _fitted(rules, player.role, shown)
    if player.role == SPEAKER:
        rng = rng or np.random.default_rng(0)
        return play(rules, rules.situations_of(shown), player, Script(rules, LISTENER), rng).said
    situations = rules.situations_of(shown[:, :0])
    count = rules.spec.candidates
    if count and (candidates is None or candidates.shape[1] != count):
        raise InputError(f"this policy picks among candidates; use it with `candidates={count}`")
    if count:
        situations["candidates"] = candidates
    return follow(rules, situations, shown, player, rng).walked


def _fitted(rules: Game, role: int, shown: Tokens) -> Tokens:
    vocabulary = rules.language.vocabulary
    shown = vocabulary.checked(shown)
    output = (rules.moves, rules.words)[role]
    longest = lengths(shown).max(initial=0)
    strays = vocabulary.names(np.setdiff1d(shown, output.symbols))
    if longest > output.limit or strays:
        fault = f"the symbol {strays[0]!r}" if strays else f"{longest} symbols"
        raise InputError(
            f"the {ROLE_NAMES[role]} policy's observations, which hold {output.limit} symbols,"
            f" have no room for {fault}; use it in the game that it learned"
        )
    return output.fitted(shown)
