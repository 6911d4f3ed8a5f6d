from .agent import NeuralAgent as NeuralAgent
from .attention_maps import plot_attention as plot_attention
from .config import Config as Config
from .networks import Seq2Seq as Seq2Seq
from .networks.checks import check_architecture as check_architecture
from .runs.run import Run as Run
from .runs.run import load as load
from .training.iterated import train as train

__version__: str
