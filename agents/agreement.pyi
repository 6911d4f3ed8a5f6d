from .experiments.agreement import ModelConfig as ModelConfig
from .experiments.agreement import Scorer as Scorer
from .experiments.agreement import extract as extract
from .experiments.agreement import load as load
from .experiments.agreement import score as score
from .experiments.agreement import train as train
