"""An expert's episodes as a Minari dataset, for imitation and offline RL."""

import shutil
import warnings
from pathlib import Path
from typing import Any, Unpack

import gymnasium
import numpy as np

from .errors import InputError, check_choice, check_int
from .game.spec import ROLE_NAMES, GameOptions
from .languages import LanguageLike


def write_demonstrations(
    dataset_id: str,
    role: str,
    episodes: int,
    seed: int = 0,
    language: LanguageLike = "forward",
    **options: Unpack[GameOptions],
) -> Path:
    """Record an expert in a role's v1 environment, and return the dataset's folder.

    Episode i has the seed `seed + i`, so that the recovered environment can replay it.
    """
    import h5py  # noqa: F401  Minari would only miss it once the episodes are played.
    import minari
    from minari.storage import get_dataset_path

    role = check_choice("role", role, ROLE_NAMES)
    first = check_int("seed", seed, 0, 2**62)
    seeds = range(first, first + check_int("episodes", episodes, 1, 10**7))
    try:
        minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise InputError(f"{dataset_id!r} is no Minari id; give one like brica/expert-v0") from None
    folder = Path(get_dataset_path(dataset_id))
    if folder.exists():
        raise InputError(f"{folder} exists; choose another id, or run: minari delete {dataset_id}")
    env = gymnasium.make(f"brica/{role.title()}-v1", language=language, **options)
    if isinstance(env.unwrapped.game.word_cost, str):  # type: ignore[attr-defined]
        raise InputError("each episode is seeded, which restarts a schedule; give one word_cost")
    buffers = [minari.data_collector.EpisodeBuffer(**_played(env, seed)) for seed in seeds]
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`\\w+` is set to None")  # An author, a link.
            minari.create_dataset_from_buffers(
                dataset_id,
                buffers,
                env,
                algorithm_name="expert_action",
                description=f"Perfect play as the {role.title()} of brica-env.",
                requirements=["brica-env"],
                jpeg_encoding=False,
            )
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Half a dataset would pass for a whole one.
        raise
    return folder


def _played(env: Any, seed: int) -> dict[str, Any]:
    """One episode, as the fields of Minari's `EpisodeBuffer`."""
    observation, info = env.reset(seed=seed)
    observations = [observation]
    infos = [info]
    actions = []
    rewards = []
    done = False
    while not done:
        actions.append(env.unwrapped.expert_action())
        observation, reward, done, _, info = env.step(actions[-1])
        observations.append(observation)
        infos.append(info)
        rewards.append(reward)
    columns: Any = observations
    if isinstance(observation, dict):
        columns = {key: [seen[key] for seen in observations] for key in observation}
    return {
        "seed": seed,
        "observations": columns,
        "actions": actions,
        "rewards": rewards,
        "terminations": [False] * (len(actions) - 1) + [True],
        "truncations": [False] * len(actions),
        "infos": {key: np.array([info[key] for info in infos]) for key in infos[0]},
    }
