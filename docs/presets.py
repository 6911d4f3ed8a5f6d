"""Prints the tables of presets in policies.md. A test holds that page to them."""

from brica_agents import Config, Policy, RecurrentPolicy, resolve
from brica_agents.presets import WAYS

GAMES = {
    "paths": {"language": "forward"},
    "attributes": {"world": "attributes"},
    "rooms": {"world": "maze-rooms"},
    "keys": {"world": "maze-keys"},
    "dark": {"world": "maze-dark"},
    "items": {"world": "items", "world_options": {"file": [[n, n % 7] for n in range(200)]}},
}
TALK = {"vocab_size": 20, "communication_epochs": 1}
ALGORITHMS = {"gumbel": "gumbel", "reward": "ppo", "autoencoder": "autoencoder"}
COMMON = ("hidden", "lr", "batch_size", "samples", "epoch_size")
FURTHER = (
    *("weight_decay", "teacher_forcing", "max_words", "gumbel_temperature", "positive_signalling"),
    *("entropy_bonus", "move_entropy_bonus", "discount"),
)


class Plain(Policy):
    """It has no preset of its own."""


def in_words(values: dict[str, float]) -> str:
    return ", ".join(f"`{key}` {value:g}" for key, value in values.items())


def table() -> str:
    lines = ["| Way | Game | " + " | ".join(f"`{key}`" for key in COMMON) + " | Further |"]
    lines.append("|---" * (len(COMMON) + 3) + "|")
    for way in WAYS:
        learning = TALK | {"algorithm": ALGORITHMS[way]} if way in ALGORITHMS else {}
        for name, game in GAMES.items():
            settings = resolve(Config(arch=Plain, **game, **learning))
            values = [str(getattr(settings, key)) for key in COMMON]
            own = {k: getattr(settings, k) for k in FURTHER if settings.origins[k] == "game"}
            lines.append("| " + " | ".join([way, name, *values, in_words(own)]) + " |")
    return "\n".join(lines)


def built_in_table() -> str:
    preset = RecurrentPolicy.preset
    always = {key: value for key, value in preset.items() if key not in WAYS}
    rows = (f"| {way} | {in_words(always | preset[way])} |" for way in WAYS)
    return "\n".join(["| Way | Settings |", "|---|---|", *rows])


if __name__ == "__main__":
    print(table(), built_in_table(), sep="\n\n")
