"""The backend of a language model that learns in context."""

import numpy as np

from brica_env import Language, Role, TextAgent
from brica_env.arrays import Floats, Tokens, equal_rows
from brica_env.text.agent import model_name
from brica_env.text.answers import Answers

from ..config.records import BackendSettings
from ..networks.in_context import InContext
from ..pretrained.completion import LanguageModel
from .base import Uniforms


class TextBackend:
    """Prompts the model with the network's examples. It is greedy, so its samples are all equal."""

    name = "text"

    def __init__(self, network: InContext, language: Language, settings: BackendSettings) -> None:
        self._network = network
        model = network.model
        if isinstance(model, str):
            model = LanguageModel(model, network.constrained, settings.device)
        self.agent = TextAgent(model, language, examples=[])
        name = model_name(model, must_be_unique=False)
        version = model.version if isinstance(model, LanguageModel) else None
        budget = settings.max_calls
        self.agent.answers = Answers(model, name, settings.answers, budget, True, version)

    def generate(
        self, role: Role, sources: Tokens, uniforms: Uniforms | None = None, temperature: float = 1
    ) -> Tokens:
        agent = self.agent
        sides = self._network.meanings, self._network.utterances
        pairs = zip(*(agent.vocabulary.decode(side.cpu().numpy()) for side in sides), strict=True)
        agent.examples = [pair for pair in pairs if pair[0]]
        outputs = agent.speak(sources) if role == agent.language.speaker else agent.listen(sources)
        return outputs[:, None].repeat(1 if uniforms is None else uniforms.shape[1], axis=1)

    def log_probabilities(self, role: Role, sources: Tokens, targets: Tokens) -> Floats:
        return np.where(equal_rows(self.generate(role, sources)[:, 0], targets), 0, -np.inf)
