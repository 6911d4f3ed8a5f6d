from torch import nn

import brica_agents


class Projected(brica_agents.RecurrentPolicy):
    def new_encoder(self, sample):
        return nn.Sequential(super().new_encoder(sample), nn.Linear(sample.shape[1], 4))
