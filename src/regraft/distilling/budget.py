"""How many steps of a training fit in its share of `--budget`."""

import math

import numpy as np

from regraft.core import progress
from regraft.training.loop import Options, seconds_per_step
from regraft.tuning.budget import SCORING_COST
from regraft.tuning.fits import FEWEST_EVALUATIONS
from regraft.tuning.learner import Learner

TRAINING_SHARE = 0.9  # Of a budget. The rest is for scoring.


def steps_within(seconds: float, learner: Learner, options: Options) -> int:
    """For each of its fits, whose stages may differ in what a step costs."""
    splits = learner.problem.splits
    seconds /= len(splits.folds) + (len(splits.folds) > 1)
    with learner.session(0, splits.train) as session, progress.step("timing a few steps"):
        stages = session.stages(splits.train, learner.length(splits.train, None))
        paces = [seconds_per_step(session.model, each, options, len(stages)) for each in stages]
    scored = (FEWEST_EVALUATIONS + 1) * len(splits.folds[0].held) + learner.searched.final
    scored += sum(map(len, splits.tests.values()))
    scoring = min(paces) * SCORING_COST * scored / learner.settings.batch_size
    pace = np.average(paces, weights=[stage.steps for stage in stages])
    return max(1, math.floor(min(TRAINING_SHARE * seconds, seconds - scoring) / pace))
