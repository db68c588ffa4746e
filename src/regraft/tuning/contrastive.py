"""The `contrastive` strategy: the encoder learns from pairs, and a probe is then solved on it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from regraft.core.types import Array
from regraft.encoders.devices import batch_tokens
from regraft.models.model import MAIN, Model
from regraft.objectives.alike import Alike, text_vectors
from regraft.probing.learners import linear
from regraft.training.stages import Stage
from regraft.tuning.learner import Learner

PENALTY = 0.1
"""As a share of the features' energy. Tuning has already parted the training examples, so they
cannot show which penalty is best, and so few have none to spare."""


def on_pairs(stages: Sequence[Stage], learner: Learner, examples: Array) -> list[Stage]:
    """The head stays among the weights that move, so that it is kept with the best of them."""
    objective = Alike(learner.inputs, examples, learner.problem.gold.values[examples])
    return [replace(stage, mixture=[objective]) for stage in stages]


@torch.no_grad()
def solve_head(model: Model, learner: Learner, examples: Array) -> None:
    vectors = text_vectors(learner.inputs, model, examples, batch_tokens(model.encoder.device))
    matrix = vectors.float().cpu().numpy()
    solver = linear(matrix, np.arange(len(examples)), learner.problem.gold.take(examples))
    head = solver.fit(PENALTY * solver.energy)
    weights = {"weight": torch.tensor(head.weight.T), "bias": torch.tensor(head.bias)}
    model.heads[MAIN].load_state_dict(weights)
