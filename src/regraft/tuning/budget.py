"""How many steps a share of `--budget` pays for, and what to say if they are too few."""

import math

from regraft.core import progress
from regraft.training.loop import Options, seconds_per_step
from regraft.tuning.fits import FEWEST_EVALUATIONS
from regraft.tuning.language import HELD_POSITIONS
from regraft.tuning.learner import Learner

SCORING_COST = 1 / 3  # Of an example, beside training on it.
HOPELESS_SHARE = 0.1  # Of the usual steps.


def steps_within(seconds: float, learner: Learner, options: Options) -> int:
    """Of one fit, with its scoring and its language-model stage."""
    splits = learner.problem.splits
    length, held = learner.length(splits.train, None), len(splits.folds[0].held)
    scoring = SCORING_COST / learner.settings.batch_size
    with learner.session(0, splits.train) as session, progress.step("timing a few steps"):
        on_task = seconds_per_step(session.model, session.stages(splits.train, length)[-1], options)
        scored = (FEWEST_EVALUATIONS + 1) * held + sum(map(len, splits.tests.values()))
        scored += FEWEST_EVALUATIONS * learner.searched.watched + learner.searched.final
        seconds -= on_task * scoring * scored
        on_text = 0.0
        if length.language:
            stage = session.language_stages(length.language)[-1]
            on_text = seconds_per_step(session.model, stage, options)
            sample = min(held, HELD_POSITIONS / learner.inputs.shapes.prod(1).mean())
            seconds -= on_text * scoring * (FEWEST_EVALUATIONS + 1) * sample
    whole = length.language * on_text + length.task * on_task
    return max(1, math.floor(sum(length) * seconds / whole))


def shortfall(learner: Learner, steps: int, asked: int | None) -> str:
    splits = learner.problem.splits
    wanted = sum(learner.length(splits.train, asked))
    said = f"--budget allows {steps:,} of the {wanted:,} steps that it would take, "
    if steps < HOPELESS_SHARE * wanted:
        said += "which is too few to learn much. Give it a longer one."
    else:
        said += "so it may fall short of its best."
    if (folds := len(splits.folds)) > 1:
        said += f" Cross-validation shares it among {folds + 1} fits, which --dev would make one."
    return said
