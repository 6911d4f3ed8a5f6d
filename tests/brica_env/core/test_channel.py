"""A user's function as the channel, in every environment, in evaluation and in training."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import QUIET, contents

import brica_env
from brica_agents import Config, Run, load, train
from brica_env import InputError, PolicyAgent, evaluate, rollout
from brica_env.arrays import lengths

UP = brica_env.language().vocabulary.word_ids["up"]
pytestmark = pytest.mark.filterwarnings("ignore::brica_env.metrics.UndefinedMetricWarning")


def without_up(words, rng):
    return words * (words != UP)


def mute(words, rng):
    return words[:, :0]


@pytest.mark.parametrize("kind", ["single", "vector", "both", "aec", "parallel"])
def test_every_environment_hears_what_it_returns(kind):
    options = {"channel": without_up, "observation": "text", "whole_turns": "speaker"}
    chosen = {"options": {"trajectory": "UP UP LEFT"}}
    if kind == "single":
        seen = gym.make("brica/Listener-v1", **options).reset(**chosen)[0]
    elif kind == "vector":
        seen = gym.make_vec("brica/Listener-v1", 2, **options).reset(**chosen)[0][1]
    elif kind == "aec":
        env = brica_env.env(**options)
        env.reset(**chosen)
        env.step("up 2 left 1")
        seen = env.last()[0]
    else:
        env = (brica_env.vector_env if kind == "both" else brica_env.parallel_env)(**options)
        env.reset(**chosen)
        seen = "".join(env.step(env.expert_action())[0]["listener_0"])
    assert seen.endswith("heard: 2 left 1")


def test_evaluate_scores_the_pair_through_it_and_each_role_without():
    report = evaluate(brica_env.language(max_segments=3), channel=without_up)
    played = rollout(max_segments=3, channel=without_up)
    assert played.success.tolist() == ["UP" not in text for text in played.texts("targets")]
    assert (report["listener_accuracy"], 0.2 < report["success"] < 0.5) == (1, True)


def test_it_is_given_the_seeded_generator_and_can_add_words_up_to_the_limit():
    def stutter(words, rng):
        return np.repeat(words, rng.integers(2, 4), axis=1)

    first, again = (rollout(episodes=20, max_segments=2, channel=stutter) for _ in range(2))
    assert (first.heard == again.heard).all()
    assert (first.heard[:, 1] == first.said[:, 0]).all()
    assert lengths(first.heard).max() == 5
    assert (first.origins[:, :2] == [0, -1]).all()


@pytest.mark.parametrize("key", ["channel", "report_channel"])
def test_the_steps_of_a_turn_do_not_tell_what_it_hides(key):
    env = brica_env.vector_env(64, world="maze-two-way", autoreset_mode="disabled", **{key: mute})
    _, infos = env.reset(seed=0)
    turn, waiting = (0, "listener_0") if key == "channel" else (2, "speaker_0")
    spent = np.zeros(64, int)
    for _ in range(17):
        spent += np.isin(env._state.turn, (turn, turn + 3)) & (env._state.round == 0)
        skipped = (env._state.turn == 1) | (env._state.turn == 6)
        _, _, _, _, infos = env.step(env.expert_action(), skipped=skipped)
    assert len(set(lengths(env._state.outputs[turn]))) > 1
    assert set(spent) == {env.rules.outputs[turn].limit}
    assert infos[waiting]["action_mask"].any()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_muted_reports_leave_the_teacher_lost_and_the_picture_says_so():
    game = {"world": "maze-two-way", "report_channel": mute}
    assert evaluate(PolicyAgent(**game), sample_size=100)["success"] == 0
    texts = {}
    for view in ("both", "speaker", "listener"):
        env = gym.make("brica/Speaker-v1", render_mode="ansi", render_view=view, **game)
        env.reset(seed=0)
        texts[view] = dict(line.split(":") for line in env.render().splitlines() if ":" in line)
    assert (
        texts["both"]["Report"] == texts["listener"]["Report"] != texts["speaker"]["Report"] == ""
    )
    assert [view for view in texts if "Heard as" in texts[view]] == ["both"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channel": lambda words, rng: words[:1]}, r"shape \(1, 11\), and not .* \(5, length\)"),
        ({"channel": lambda words, rng: words * 0.5}, "float64"),
        ({"channel": lambda words, rng: words * 0 + 1}, "the id 1, and the words have ids 7 to 13"),
        ({"channel": lambda words: words}, "the channel <lambda> failed: TypeError"),
        ({"channel": 0.3}, "`channel` must be a function"),
        ({"report_channel": mute}, "the Listener makes no reports here"),
    ],
)
def test_a_fault_in_it_is_named(options, message):
    with pytest.raises(InputError, match=message):
        rollout(episodes=5, **options)


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["reinforce", "gumbel"])
def test_agents_learn_through_it_and_not_through_a_mute_one(estimator, tmp_path):
    def first_words(words, rng):
        return words[:, :3]

    settings = {"max_segments": 1, "vocab_size": 20, "communication_epochs": 4, "lr": 0.01}
    scores = [
        train(
            Config(language="forward", estimator=estimator, channel=channel, **settings),
            tmp_path / channel.__name__,
            **QUIET,
        ).summaries()[0]["train_success"]
        for channel in (first_words, mute)
    ]
    assert scores[0] >= 0.6 > 0.1 >= scores[1]


@pytest.mark.slow
def test_a_run_stores_it_as_it_does_a_loss(brica):
    code = "from pathlib import Path\nPath('imported').touch()\ndef cut(w, rng): return w[:, :2]\n"
    Path("mine.py").write_text(code)
    flags = "--language", "forward", "--max-segments", 2, "--lr", 0.02, "--channel", "mine.py:cut"
    brica("train", *flags, "--epochs", 4, "--out", "whole")
    brica("train", *flags, "--epochs", 2, "--out", "run")
    assert Run("run").settings["channel"].endswith("mine.py:cut")
    assert "not run unasked" in brica("train", "--resume", "--out", "run", status=2)[1]
    brica("train", "--resume", "--trust", "--epochs", 4, "--out", "run")
    assert contents(Path("run")) == contents(Path("whole"))

    Path("imported").unlink()
    Path("mine.py").write_text(code.replace(":2", ":3"))
    agent = load("run")
    assert agent.follow("up 1")
    for use in (
        lambda: evaluate(agent),
        lambda: gym.make("brica/Listener-v1", **agent.game.to_dict()),
    ):
        with pytest.raises(InputError, match="pass it as `channel`, or allow it with `trust=True`"):
            use()
    assert not Path("imported").exists()
    assert evaluate(agent, channel=mute)["success"] == 0
    assert json.loads(brica("evaluate", "run", "--trust", "--json")[0])["success"] < 0.5
    resume = "train", "--resume", "--trust", "--epochs", 5, "--out", "run"
    assert "the code of the channel" in brica(*resume, status=2)[1]


@pytest.mark.slow
def test_a_recipe_can_change_it_for_one_phase(tmp_path):
    def recipe(generation):
        pair = generation.new_agent("speaker"), generation.new_agent("listener")
        generation.communicate(*pair, epochs=2, channel=mute)

    config = Config(
        language="forward", max_segments=1, vocab_size=20, arch="lstm", lr=0.01, recipe=recipe
    )
    assert train(config, tmp_path, **QUIET).summaries()[0]["train_success"] <= 0.1
    with pytest.raises(InputError, match="mute, which is not run unasked"):
        evaluate(load(tmp_path))


@pytest.mark.parametrize("world", ["paths", "maze-dark", "maze-two-way", "maze-dialogue"])
def test_relabelling_changes_what_is_heard_and_nothing_else(world):
    """One episode in plain Python and a batch must agree."""
    games = [{"world": world, "relabel": seed} for seed in (None, 4)]
    plain, batch = (brica_env.vector_env(1, **game, observation="dict") for game in games)
    alone = brica_env.parallel_env(**games[1], reward="graded")
    rules = plain.rules
    start = {rules.episode_name: rules.write(rules.draw(1, np.random.default_rng(0)))[0]}
    for env in plain, batch, alone:
        env.reset(seed=0, options=start)
    differing = set()
    while alone.agents:
        actions = plain.expert_action()
        before, after = plain.step(actions)[0], batch.step(actions)[0]
        seen = alone.step({agent: actions[agent][0] for agent in actions})[0]
        for agent, parts in after.items():
            assert seen[agent].tolist() == encoded(batch, agent).tolist()
            for name in (name for name in parts if (parts[name] != before[agent][name]).any()):
                differing.add((agent, name))
                assert not (parts[name] * before[agent][name]).any()  # No word keeps its label.
    heard = {("listener_0", "utterance")} | (
        {("speaker_0", "report")} if rules.is_two_way else set()
    )
    assert differing == heard


def encoded(env, agent):
    return np.split(env.state()[0], 2)[env.agents.index(agent)]


@pytest.mark.slow
def test_gumbel_softmax_learns_through_relabelled_words(tmp_path):
    game = {"world": "attributes", "vocab_size": 20, "max_words": 3, "relabel": 1}
    run = train(Config(**game, communication_epochs=3), tmp_path, **QUIET)
    assert run.summaries()[0]["train_success"] > 0.8
    assert rollout(run.load(), run.load(), split="train").success.mean() > 0.8
