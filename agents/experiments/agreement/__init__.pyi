from .config import ModelConfig as ModelConfig
from .extraction import extract as extract
from .model import load as load
from .scoring import Scorer as Scorer
from .scoring import score as score
from .training import train as train
