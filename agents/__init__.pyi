from .agent import NeuralAgent as NeuralAgent
from .agent import new_agent as new_agent
from .algorithms.learner import Batch as Batch
from .algorithms.learner import batches as batches
from .benchmark import run_benchmark as run_benchmark
from .benchmark import score_benchmark as score_benchmark
from .config import Config as Config
from .explaining import explain as explain
from .explaining.probabilities import utterance_probabilities as utterance_probabilities
from .huggingface.completion import LanguageModel as LanguageModel
from .huggingface.scoring import PretrainedScorer as PretrainedScorer
from .networks import Policy as Policy
from .networks import Seq2Seq as Seq2Seq
from .networks.checks import check_architecture as check_architecture
from .networks.grid_planner import GridPlanner as GridPlanner
from .networks.recurrent_policy import RecurrentPolicy as RecurrentPolicy
from .reporting.plots import plot_attention as plot_attention
from .runs.resume import resolve as resolve
from .runs.run import Run as Run
from .runs.run import load as load
from .runs.train import train as train
from .training.generation import Generation as Generation

__version__: str
