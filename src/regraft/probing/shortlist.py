"""The encoders to try when the user names none, and what to say of their tokenizers."""

from collections.abc import Sequence

from regraft.core import progress
from regraft.core.results import EncoderRecord
from regraft.core.types import Input
from regraft.text.language import foreign_share

FOREIGN_ENOUGH = 0.02

# Frozen, encoders trained on sentence pairs lead on topic and meaning, and masked language models
# on tone and form. Word labels want a cased vocabulary.
FOR_TEXTS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "distilbert/distilroberta-base",
)
FOR_WORDS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "distilbert/distilroberta-base",
    "google-bert/bert-base-cased",
)
MULTILINGUAL_FOR_TEXTS = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_FOR_WORDS = "FacebookAI/xlm-roberta-base"


def default_encoders(
    inputs: Sequence[Input], *, word_level: bool, by_cosine: bool = False
) -> list[str]:
    """The cosines of a masked language model's vectors mean little, so `by_cosine` has none."""
    english = FOR_WORDS if word_level else FOR_TEXTS[:2] if by_cosine else FOR_TEXTS
    share = foreign_share([" ".join(item) for item in inputs])
    if share < FOREIGN_ENOUGH:
        return list(english)
    progress.say(
        f"About {share:.0%} of the texts are not English, so a multilingual encoder joins."
    )
    if share > 0.5 and not by_cosine:
        return [english[0], MULTILINGUAL_FOR_TEXTS, MULTILINGUAL_FOR_WORDS]
    return [*english, MULTILINGUAL_FOR_WORDS if word_level else MULTILINGUAL_FOR_TEXTS]


def tokenizer_warnings(records: Sequence[EncoderRecord], inputs: Sequence[Input]) -> list[str]:
    # Word vectors and ELMo take whole words, which is no standard for the others.
    splitting = [each for each in records if each.context in ("causal", "full")] or records
    fewest = min((record.tokenizing.pieces_per_word for record in splitting), default=1)
    # In Chinese, one piece per character is as it should be.
    alphabetic = 2 * sum(all(map(str.isascii, item)) for item in inputs) > len(inputs)
    warnings = []
    for record in records:
        seen, notes = record.tokenizing, []
        by_letter = alphabetic and seen.characters_per_piece < 1.4 and seen.pieces_per_word > 2.5
        if by_letter or seen.pieces_per_word > 1.75 * fewest:
            notes.append(
                f"its tokenizer splits these texts very finely, into {seen.pieces_per_word:.1f} "
                "pieces a word, so it may be damaged or made for another language."
            )
        if seen.unknown_rate > 0.02:
            notes.append(f"{seen.unknown_rate:.0%} of the pieces are unknown to its tokenizer.")
        if seen.stand_ins:
            notes.append(f"words or texts with no pieces, given a stand-in: {seen.stand_ins:,}.")
        if seen.long_inputs:
            notes.append(
                f"inputs longer than its window of {record.window:,} pieces, read in overlapping "
                f"windows: {seen.long_inputs:,}."
            )
        warnings += [f"{record.name}: {note}" for note in notes]
    return warnings
