"""How much of a corpus is not English."""

import random
import re
from collections.abc import Sequence

SAMPLE = 1500
_FEWEST_BYTES = 20
_NOT_PROSE = re.compile(r"\S*[@/\\_\d]\S*")


def foreign_share(texts: Sequence[str]) -> float:
    """The share that is clearly in another language, among texts long enough to tell."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    sample = random.Random(0).sample(texts, min(SAMPLE, len(texts)))
    prose = [" ".join(_NOT_PROSE.sub(_keep_other_scripts, text[:300]).split()) for text in sample]
    long_enough = [text for text in prose if len(text.encode(errors="replace")) >= _FEWEST_BYTES]
    judged = long_enough if 2 * len(long_enough) >= len(prose) else prose
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    foreign = 0
    for text in judged:
        ranking = identifier.rank(text)
        foreign += ranking[0][1] > 30 * dict(ranking)["en"]
    return foreign / len(judged)


def _keep_other_scripts(match: re.Match[str]) -> str:
    return "" if match[0].isascii() else match[0]
