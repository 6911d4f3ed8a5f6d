"""Both agents act at every step through PettingZoo's Parallel API. The teacher plays both."""

import brica_env

WAIT, END = 0, 1
env = brica_env.parallel_env(language="backward")
language = env.language


def act(agent, observation):
    """Decode the observation, ask the teacher for the whole turn, and take its next step."""
    trajectory, utterance = env.decode(observation)
    if agent == "speaker_0":
        role, plan, done = language.speaker, language.speak(trajectory[None])[0], utterance
    else:
        role, plan, done = language.listener, language.listen(utterance[None])[0], trajectory
    left = plan[plan != 0][(done != 0).sum() :]
    return 2 + role.symbols.index(left[0]) if len(left) else END


observations, infos = env.reset(seed=0)
while env.agents:
    actions = {
        agent: WAIT if infos[agent]["action_mask"][WAIT] else act(agent, observations[agent])
        for agent in env.agents
    }
    observations, rewards, terminations, truncations, infos = env.step(actions)
print('{trajectory}: "{utterance}", success: {success}'.format(**infos["listener_0"]))
