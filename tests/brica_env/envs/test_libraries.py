"""The contracts of other libraries: Gymnasium, SuperSuit, TorchRL, Minari, pygame and mypy."""

import base64
import io
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pygame
import pytest
import torch
from PIL import Image

import brica_agents
import brica_env
from brica_env import InputError
from brica_env.drawing import painter
from brica_env.envs.single import RoleEnv

ID = "brica/Listener-v0"


@pytest.mark.parametrize("role", ["Listener", "Speaker"])
def test_reset_mask_restarts_its_rows_alone(role):
    envs = gym.make_vec(f"brica/{role}-v0", 4)
    mask = np.array([True, False, False, True])
    with pytest.raises(InputError, match="first reset"):
        envs.reset(options={"reset_mask": mask})
    envs.reset(seed=0)
    before = envs.step(np.full(4, 2))[0]
    after, _ = envs.reset(options={"reset_mask": mask, "trajectory": ["UP", "", "", "DOWN"]})
    np.testing.assert_array_equal(after[~mask], before[~mask])
    assert (after[:, 3] == 0).tolist() == mask.tolist()
    assert envs.step(np.ones(4, int))[4]["trajectory"][mask].tolist() == ["UP", "DOWN"]
    with pytest.raises(InputError, match="4 booleans"):
        envs.reset(options={"reset_mask": [0, 3]})


@pytest.mark.parametrize("make", [brica_env.env, brica_env.parallel_env])
def test_unseeded_copies_draw_their_own_targets(make):
    copies = [pickle.loads(stored) for stored in [pickle.dumps(make())] * 4]
    for env in copies:
        env.reset()
    assert len({env.state().tobytes() for env in copies}) > 2


def test_supersuit_gets_other_targets_in_each_copy():
    import supersuit

    envs = supersuit.pettingzoo_env_to_vec_env_v1(brica_env.parallel_env())
    speakers = supersuit.concat_vec_envs_v1(envs, 4).reset()[0][::2]
    assert len(np.unique(speakers, axis=0)) > 2


def test_torchrl_makes_and_steps_the_environment():
    from torchrl.envs import GymEnv, check_env_specs

    env = GymEnv(ID, info="numeric", categorical_action_encoding=True)
    check_env_specs(env)
    assert env.rollout(20)["next", "done"][-1].item()
    with pytest.raises(InputError, match="did you mean 'reward'") as refusal:
        gym.make(ID, rewards="dense")
    assert isinstance(refusal.value, TypeError)


def test_numpy_to_torch_takes_numeric_infos():
    env = gym.wrappers.NumpyToTorch(gym.make(ID, info="numeric", deletion=0.1))
    infos = [env.reset(seed=0)[1]]
    env.unwrapped.reset(options={"trajectory": "LEFT"})  # The wrapper converts no text.
    infos += [env.step(torch.tensor(action))[4] for action in (2, 1)]
    assert [sorted(info) for info in infos] == [["action_mask", "success"]] * 3
    assert [bool(info["success"]) for info in infos] == [False, False, True]

    envs = gym.wrappers.vector.NumpyToTorch(gym.make_vec(ID, 2, info="numeric"))
    infos = [envs.reset(seed=0)[1]]
    envs.unwrapped.reset(options={"trajectory": "LEFT"})
    infos += [envs.step(torch.tensor(actions))[4] for actions in ([2, 3], [1, 1])]
    assert len({tuple(info) for info in infos}) == 1
    assert infos[-1]["success"].tolist() == [True, False]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_minari_records_infos_and_recovers_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    import minari

    language = brica_env.language("backward", max_segments=2, commands=list("wens"))
    env = gym.make(ID, language=language, info="numeric")
    collector = minari.DataCollector(env, record_infos=True)
    for seed in range(2):
        collector.reset(seed=seed, options={"trajectory": "LEFT"})
        for action in (2, 1):
            collector.step(action)
    collector.create_dataset("brica/left-v0")
    dataset = minari.load_dataset("brica/left-v0")
    assert dataset[1].infos["success"].tolist() == [False, False, True]
    recovered = dataset.recover_environment()
    assert recovered.unwrapped.language.utterances("LEFT UP") == ["n 1 w 1"]
    assert '"orders": "backward"' in gym.make_vec(ID, 2, language=language).spec.to_json()


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setitem(RoleEnv.metadata, "render_fps", 10_000)
    envs = [gym.make(ID, render_mode="human", max_segments=1) for _ in range(2)]
    for env in envs:
        env.reset(seed=0)
    yield envs, [env.unwrapped._display._window for env in envs]
    for env in envs:
        env.close()


def test_closing_one_window_leaves_the_other(windows):
    envs, (first, second) = windows
    pygame.event.post(pygame.event.Event(pygame.WINDOWCLOSE, window=second._window))
    envs[0].step(2)
    assert (first.open, second.open) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("end", [pygame.quit, pygame.display.quit], ids=["pygame", "display"])
def test_a_window_comes_back_after_another_package_quits_pygame(windows, end):
    envs, shown = windows
    for _ in range(20):  # A new window gets an old one's address only some of the time.
        end()
        envs.reverse()
        for env in envs:
            env.render()
        assert len({window._window.id for window in shown}) == 2
        for window in shown:
            assert window._window.get_surface().get_at((2, 2))[:3] == (0xF4, 0xF5, 0xF8)


@pytest.mark.slow
def test_a_window_leaves_alone_the_one_that_another_package_opens_after_quitting(windows):
    envs, _ = windows
    for _ in range(20):
        pygame.quit()
        theirs = pygame.display.set_mode((30, 20))
        theirs.fill("red")
        for env in envs:
            env.render()
        assert pygame.display.get_window_size() == (30, 20)
        assert theirs.get_at((2, 2))[:3] == (255, 0, 0)
    pygame.quit()


def test_words_get_a_font_that_has_their_letters_or_a_warning(tmp_path, monkeypatch):
    import matplotlib

    dejavu = f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf"
    monkeypatch.setattr(painter, "_system_fonts", lambda: [str(tmp_path / "gone.ttf"), dejavu])

    def pictures(commands):
        language = brica_env.language("forward", max_segments=1, commands=commands)
        for word in commands[:2]:
            brica_env.render_episodes(
                tmp_path / "a.png", language, trajectory="UP", utterance=f"{word} 3 3"
            )
            yield (tmp_path / "a.png").read_bytes()

    assert len(set(pictures(list("אבגד")))) == 2
    with pytest.warns(UserWarning, match="no installed font has"):
        assert len(set(pictures(list("左右上下")))) == 1


def test_the_packages_have_a_version_and_list_their_names():
    assert brica_env.__version__ == brica_agents.__version__ > "0.1"
    assert {"train", "load", "Config"} <= set(dir(brica_agents))


@pytest.mark.slow
def test_mypy_finds_the_installed_packages_and_their_types(tmp_path):
    (tmp_path / "mine.py").write_text("from brica_env.errors import suggest\nsuggest(1, 2)\n")
    (tmp_path / "other.py").write_text("import brica_agents.config\n")
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-numpy.*]\nfollow_imports = skip\n")
    command = [sys.executable, "-m", "mypy", "--follow-imports=skip", "mine.py", "other.py"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout.startswith("Success"), done.stdout


@pytest.mark.parametrize("options", [{}, {"observation": "tokens", "whole_turns": "speaker"}])
def test_torchrl_takes_both_agents(options):
    from torchrl.envs import check_env_specs
    from torchrl.envs.utils import check_marl_grouping

    from brica_agents.torchrl_env import TorchRLEnv

    env = TorchRLEnv(4, max_segments=2, **options)
    check_env_specs(env)
    check_marl_grouping(env.group_map, env.env.agents)

    def experts(data):
        for group, (agent,) in env.group_map.items():
            data[group, "action"] = torch.as_tensor(env.env.expert_action()[agent])[:, None]
        return data

    rollouts = []
    for _ in range(2):
        env.set_seed(1)
        rollouts.append(
            env.rollout(30, experts, trust_policy=True, break_when_any_done=False)["next"]
        )
    assert (rollouts[0] == rollouts[1]).all()
    assert (rollouts[0]["success"] == rollouts[0]["done"]).all()
    assert 8 <= rollouts[0]["done"].sum() <= rollouts[0]["listener", "reward"].sum() + 1e-4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
def test_torchrls_collector_and_loss_teach_the_listener():
    from tensordict.nn import TensorDictModule, TensorDictSequential
    from torchrl.collectors import Collector
    from torchrl.modules import MaskedCategorical, MultiAgentMLP, ProbabilisticActor
    from torchrl.objectives import ClipPPOLoss

    from brica_agents.torchrl_env import TorchRLEnv

    torch.manual_seed(0)
    env = TorchRLEnv(64, max_segments=1)
    env.set_seed(0)

    def module(outputs, key):
        size = env.observation_spec["listener", "observation"].shape[-1]
        network = MultiAgentMLP(size, outputs, 1, centralized=False, share_params=True, depth=1)
        return TensorDictModule(network, [("listener", "observation")], [("listener", key)])

    def speaker():
        return torch.as_tensor(env.env.expert_action()["speaker_0"])[:, None]

    actor = ProbabilisticActor(
        module(6, "logits"),
        {"logits": ("listener", "logits"), "mask": ("listener", "action_mask")},
        [("listener", "action")],
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    loss = ClipPPOLoss(actor, module(1, "value"), normalize_advantage=True)
    keys = {name: ("listener", name) for name in ("reward", "action", "value", "done")}
    loss.set_keys(**keys, terminated=("listener", "done"))
    loss.make_value_estimator(gamma=0.5, lmbda=0.5)
    optimiser = torch.optim.Adam(loss.parameters(), 0.03)
    policy = TensorDictSequential(TensorDictModule(speaker, [], [("speaker", "action")]), actor)
    rates = []
    for batch in Collector(env, policy, frames_per_batch=512, total_frames=512 * 25):
        batch["next", "listener", "done"] = batch["next", "done"][..., None]
        with torch.no_grad():
            loss.value_estimator(batch)
        for _ in range(4):
            losses = loss(batch.reshape(-1))
            optimiser.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            optimiser.step()
        rates.append(batch["next", "success"].sum() / batch["next", "done"].sum())
    assert rates[0] < 0.2 < 0.5 < rates[-1]


@pytest.mark.parametrize(
    "flags",
    [
        ["--holdout", "length"],
        ["--role", "speaker", "--option", "observation=text", "--option", "whole_turns=both"],
    ],
)
def test_demonstrations_replay_in_the_recovered_environment(flags, brica, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    import minari

    command = "demonstrations", "brica/a-v0", "--language", "backward", "--episodes", 5, *flags
    assert brica(*command)[1] == ""
    dataset = minari.load_dataset("brica/a-v0")
    env = dataset.recover_environment()
    assert (dataset.total_episodes, env.unwrapped.language.name) == (5, "backward")
    for seed, episode in enumerate(dataset):
        seen = [env.reset(seed=seed)[0], *(env.step(action)[0] for action in episode.actions)]
        np.testing.assert_array_equal(seen, episode.observations)
        assert (episode.rewards.sum(), episode.infos["success"][-1]) == (pytest.approx(1), True)
    assert "exists; choose another id" in brica(*command, status=2)[1]
    schedule = "--option", "word_cost=0@0,1@9"
    assert "restarts a schedule" in brica("demonstrations", "b-v0", *schedule, status=2)[1]
    assert "no Minari id" in brica("demonstrations", "../a", status=2)[1]


@pytest.mark.slow
def test_a_notebook_shows_a_policys_episodes_and_writes_no_file(tmp_path):
    import nbclient
    import nbformat

    code = """
import brica_env
goes_up = brica_env.PolicyAgent(listener=lambda seen: [4] * len(seen), max_segments=1)
brica_env.render_episodes(listener=goes_up, episodes=2)
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    nbclient.execute(notebook, cwd=str(tmp_path))
    (shown,) = (out.data for out in notebook.cells[0].outputs if "data" in out)
    gif = Image.open(
        io.BytesIO(base64.b64decode(shown["text/html"].split("base64,")[1].split('"')[0]))
    )
    assert (gif.size, gif.n_frames > 40) == ((960, 540), True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Listener-v0", {"reward": "dense"}),
        ("Speaker-v1", {"observation": "dict", "max_segments": 1}),
        ("MazeDialogue-Listener-v1", {"observation": "pixels", "relabel": 1}),
    ],
)
def test_sb3s_vec_env_plays_as_its_own_wrappers_do(name, options):
    from stable_baselines3.common.env_util import make_vec_env

    from brica_agents.sb3_env import SB3VecEnv

    ours = SB3VecEnv(f"brica/{name}", 3, **options)
    theirs = make_vec_env(lambda: gym.make(f"brica/{name}", **options), 3)
    rules = ours.env.rules
    starts = rules.write(rules.draw(3, np.random.default_rng(0)))
    for envs in ours, theirs:
        envs.set_options([{rules.episode_name: start} for start in starts])
    np.testing.assert_equal(ours.reset(), theirs.reset())
    going = {0, 1, 2}
    while going:
        actions = np.array(ours.env_method("expert_action"))
        (_, *mine), (_, *known) = ours.step(actions), theirs.step(actions)
        for row in [*going]:
            assert (mine[0][row], mine[1][row]) == (pytest.approx(known[0][row]), known[1][row])
            if mine[1][row]:
                going.remove(row)
                info, expected = mine[2][row], known[2][row]
                assert info["is_success"]
                for key in "lr":
                    assert info["episode"][key] == pytest.approx(expected["episode"][key])
                for key in expected.keys() - {"episode", "TimeLimit.truncated"}:
                    np.testing.assert_equal(info[key], expected[key])
    assert ours.episodes >= 6
    with pytest.raises(InputError, match="share `set_targets`"):
        ours.env_method("set_targets", indices=0)


@pytest.mark.slow
def test_maskable_ppo_learns_in_sb3s_vec_env():
    from sb3_contrib import MaskablePPO
    from sb3_contrib.common.maskable.evaluation import evaluate_policy

    from brica_agents.sb3_env import SB3VecEnv

    envs = SB3VecEnv("brica/Listener-v1", 128, max_segments=1, reward="dense", relabel=3)
    model = MaskablePPO("MlpPolicy", envs, 0.005, 4, 256, 4, 0.5, seed=0).learn(15_000)
    assert evaluate_policy(model, envs, 128)[0] > 0.9
    assert np.mean(model.ep_success_buffer) > 0.5
