"""The arithmetic that a model takes to answer one request."""

from regraft.models.model import Model
from regraft.probing.fitting import Problem


def operations(model: Model, problem: Problem, passes: float, positions: float) -> float:
    """Multiply-adds, where the encoder reads so many `positions` in each of so many `passes`."""
    answers = problem.gold.sizes.sum() / len(problem.corpus.inputs)
    readings = passes * positions if model.design.head == "attentive" else answers
    matrices = sum(each.numel() for each in model.heads.parameters() if each.dim() > 1)
    return passes * model.encoder.operations(positions) + readings * matrices
