"""The objectives by name, which encoders each suits, and which of them share a forward pass."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from regraft.core.errors import InputError
from regraft.encoders.base import Context
from regraft.models.language import LanguageModel
from regraft.objectives import sentence_pairs
from regraft.objectives.text import masking, next_words, sentences, thoughts, writing
from regraft.objectives.text.base import Need, TextObjective
from regraft.objectives.text.permutation import Permutation
from regraft.objectives.text.settings import Lesson

_TOKENS: dict[Need, str] = {"mask": "a mask token", "sentinels": "sentinels", "end": "an end token"}


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    parts: tuple[type[TextObjective], ...] = ()
    on_pairs: type[sentence_pairs.PairObjective] | None = None
    """In place of any parts."""

    @property
    def needs(self) -> set[Need]:
        return {"pairs"} if self.on_pairs else {need for part in self.parts for need in part.needs}

    def objection(self, context: Context, abilities: Collection[str]) -> str | None:
        """Why it does not suit such an encoder."""
        if self.on_pairs or issubclass(lead := self.parts[0], thoughts.FromVector):
            return None
        if context == "split" and lead is next_words.NextWord:
            return "would leave the backward stack untrained, where both-ways trains the two"
        if context == "none":
            return "needs an encoder that reads words in their context"
        lacking = "streams" in self.needs and "streams" not in abilities
        return lead.why if lacking or context not in lead.contexts else None

    def check(self, model: LanguageModel) -> None:
        encoder = model.encoder
        if why := self.objection(encoder.traits.context, encoder.traits.abilities):
            raise InputError(f"{self.name} does not suit {encoder.name}: it {why}.")
        for need, token in _TOKENS.items():
            if need in self.needs and getattr(model.lexicon, need) in (None, []):
                raise InputError(f"{self.name} needs {token}, which {encoder.name} does not have.")


def _entry(summary: str, *parts: type[TextObjective], name: str | None = None) -> Entry:
    return Entry(name or parts[-1].name, summary, parts)


def _on_pairs(summary: str, objective: type[sentence_pairs.PairObjective]) -> Entry:
    return Entry(objective.name, summary, on_pairs=objective)


OBJECTIVES = {
    each.name: each
    for each in (
        _entry("The next piece", next_words.NextWord),
        _entry(
            "The next piece, and the one before, each from one side",
            next_words.Forward,
            next_words.Backward,
            name="both-ways",
        ),
        _entry("A piece from its two sides, against drawn ones", next_words.CentreWord),
        _entry("Hidden pieces", masking.Masked),
        _entry("The right order of shuffled trigrams", masking.Trigrams),
        _entry("Which pieces a small generator replaced", masking.Generated, masking.Replaced),
        _entry("Spans of pieces in a random order, with two streams", Permutation),
        _entry("Whether the second text is the next, or from elsewhere", sentences.NextSentence),
        _entry("Whether two neighbouring texts were swapped", sentences.SentenceOrder),
        _entry("Whether the second text is next, previous or from elsewhere", sentences.Neighbour),
        _entry("Write the missing spans", writing.SpanCorruption),
        _entry("Write the translation", writing.Translation),
        _entry("Hidden pieces in a sentence beside its translation", masking.MaskedTranslation),
        _entry("Write a sentence again, from its vector", thoughts.Autoencoder),
        _entry(
            "Write the sentences around it, from its vector",
            thoughts.Before,
            thoughts.After,
            name="skip-thought",
        ),
        _on_pairs("A paraphrase is nearer than the nearest other", sentence_pairs.Paraphrase),
        _on_pairs("A pair's class, from its two vectors", sentence_pairs.Entailment),
        _on_pairs("A pair's score, as the cosine of its vectors", sentence_pairs.Cosine),
        _on_pairs("A like text is nearer than an unlike one", sentence_pairs.Triplet),
        _on_pairs("A text's partner, among those of its batch", sentence_pairs.InBatch),
    )
}


def usual_objective(model: LanguageModel) -> str:
    """The one that a model of this kind is pretrained with."""
    traits, lexicon = model.encoder.traits, model.lexicon
    if model.companions.has_decoder:
        return "span-corruption" if lexicon.sentinels else "translation"
    if "streams" in traits.abilities:
        return "permutation"
    if model.came_with(masking.Replaced.name):
        return "replaced-token"
    if traits.context == "full" and lexicon.mask is None and lexicon.sentinels:
        return "span-corruption"
    return {"causal": "next-word", "split": "both-ways"}.get(traits.context, "masked")


def in_passes(entries: Mapping[Entry, float], lesson: Lesson) -> list[dict[TextObjective, float]]:
    """A pass has one layout, and masks come before whatever keeps clear of them."""
    shared: dict[TextObjective, float] = {}
    passes = []
    on_text = (entry for entry in entries if entry.parts)
    for entry in sorted(on_text, key=lambda entry: entry.parts[0] is not masking.Masked):
        parts = {part(lesson): entries[entry] for part in entry.parts}
        layouts = [type(each).passages is not TextObjective.passages for each in shared | parts]
        if entry.parts[0].shares and sum(layouts) <= 1:
            shared |= parts
        else:
            passes.append(parts)
    return [shared, *passes] if shared else passes
