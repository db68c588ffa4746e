"""An objective of your own.

regraft pretrain roberta --data notes/ --objective masked --objective objective.py:Misplaced
"""

import numpy as np

import regraft


class Misplaced(regraft.TextObjective):
    """Some pieces change places, and the encoder says of each piece whether it was moved."""

    name = "misplaced"
    classes = 2
    contexts = ("full", "split")
    why = "judges a word by both of its sides"

    def mark(self, passage, random):
        """Change `passage.ids`, and give an answer for each position that has one."""
        places = np.flatnonzero(passage.free)  # The text, without its special tokens.
        moved = random.permutation(places)[: round(0.2 * len(places))]
        passage.ids[moved] = passage.ids[np.roll(moved, 1)]

        answers = passage.no_targets()
        answers[places] = passage.ids[places] != passage.original[places]
        return answers
