"""Training, with no run folder in it: losses, phases that checkpoint, and recipes of phases."""

from ..config.records import CommunicationSettings, LearningSettings
from .evaluation import Evaluator
from .generation import Generation
from .phases.communication import communication_phase
from .phases.loop import Phase
from .phases.supervised import supervised_phase

__all__ = [
    "CommunicationSettings",
    "Evaluator",
    "Generation",
    "LearningSettings",
    "Phase",
    "communication_phase",
    "supervised_phase",
]
