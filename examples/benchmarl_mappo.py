"""BenchMARL's MAPPO invents names for things, and is then evaluated like our own agents.

Needs the `benchmarl` extra. Usage: python benchmarl_mappo.py [STEPS]
"""

import sys
from pathlib import Path

from benchmarl.algorithms import MappoConfig
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig

import brica_env
from brica_agents.benchmarl_task import BricaTask

things = {"world": "attributes", "world_options": {"attributes": 1, "values": 8}}
task = BricaTask("names", things | {"vocab_size": 20, "max_words": 1})

config = ExperimentConfig.get_from_yaml()
config.loggers = ["csv"]  # By default BenchMARL also sends its logs to Weights & Biases.
config.save_folder = Path("runs/benchmarl")
config.save_folder.mkdir(parents=True, exist_ok=True)
config.max_n_frames = int(sys.argv[1]) if len(sys.argv) > 1 else 60_000
config.on_policy_n_envs_per_worker = 250
config.on_policy_collected_frames_per_batch = config.on_policy_minibatch_size = 1000
config.on_policy_n_minibatch_iters = 4
config.evaluation_interval = 20_000
config.lr = 0.002

algorithm = MappoConfig.get_from_yaml()
algorithm.entropy_coef = 0.02
experiment = Experiment(task, algorithm, MlpConfig.get_from_yaml(), seed=0, config=config)
experiment.run()

report = brica_env.evaluate(task.agent(experiment), split="train")
print(f"success {report['success']:.0%}, with shuffled words {report['success_shuffled']:.0%}")
