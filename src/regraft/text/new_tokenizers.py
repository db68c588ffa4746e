"""Tokenizers trained on a user's text. The same text gives the same one in every process."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tokenizers
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers

from regraft.core.errors import InputError
from regraft.text.lexicon import Frame, Lexicon, TokenizerKind, words_to_spell
from regraft.text.normal import normal_form
from regraft.text.specials import END, FIRST, PAD, START, UNKNOWN, special_tokens
from regraft.text.spelling import EMPTY_ID, spelling_definition
from regraft.text.tokenizer import Tokenizer, TokenizerSettings
from regraft.text.words import UNSPACED

SPELLED_CHARACTERS = 50
_FEWEST_PIECES = 4
_ALPHABET_SHARE = 0.75  # Of a vocabulary of subwords. Rarer characters are unknown.
_WORD_START, _CONTINUING = "▁", "##"
# Trainers are slow on longer words, and WordPiece would make each of them one unknown piece.
_LONGEST_WORD = 100
_UNIGRAM_STEP = 1e-4
_WORD = (
    rf"{UNKNOWN}|@[-,.]@|\d+(?:[.,:]\d+)+|['’](?i:s|t|d|m|re|ve|ll)\b|[\w&&[^{UNSPACED}]]+|\.+|\S"
)
_TEMPLATES: dict[Frame, tuple[str, str]] = {
    "both": (f"{START} $A {END}", f"{START} $A {END} $B:1 {END}:1"),
    "end": (f"$A {END}", f"$A {END} $B:1 {END}:1"),
    "none": ("$A", "$A $B:1"),
}


def train_lexicon(
    texts: Iterable[str],
    *,
    kind: TokenizerKind,
    size: int,
    frame: Frame,
    window: int,
    lowercase: bool = False,
    sentinels: int = 0,
    codes: Sequence[str] = (),
) -> Lexicon:
    """`size` is the most pieces, special tokens included. `texts` are held in memory.

    Spelled text has sentence marks at both ends, whatever the frame.
    """
    if kind == "spelled":
        if lowercase:
            raise InputError("a tokenizer that spells words keeps their case. Do not lower it.")
        spelling = TokenizerSettings(
            window=window, pad_id=EMPTY_ID, whole_words=True, characters=SPELLED_CHARACTERS
        )
        words = commonest_words(texts, size=size, sentinels=sentinels, codes=codes)
        return Lexicon(Tokenizer(spelling_definition(), spelling), words)
    specials = special_tokens(sentinels, codes)
    room = _room(size, specials, 256 if kind == "byte-bpe" else _FEWEST_PIECES)
    backend = tokenizers.Tokenizer(models.BPE())
    if lowercase:
        backend.normalizer = normalizers.Lowercase()
    backend.model = _TRAINERS[kind](backend, _normal(texts), specials, room)
    backend.add_special_tokens(specials)
    single, pair = _TEMPLATES[frame]
    backend.post_processor = processors.TemplateProcessing(
        single=single, pair=pair, special_tokens=[(end, FIRST.index(end)) for end in (START, END)]
    )
    pad, unknown, end = map(FIRST.index, (PAD, UNKNOWN, END))
    settings = TokenizerSettings(window=window, pad_id=pad, unknown_id=unknown, end_id=end)
    return Lexicon(Tokenizer(backend.to_str(), settings))


def commonest_words(
    texts: Iterable[str], *, size: int, sentinels: int = 0, codes: Sequence[str] = ()
) -> str:
    """A `tokenizer.json` of the words for an encoder that spells to predict."""
    specials = special_tokens(sentinels, codes)
    room = _room(size, specials, _FEWEST_PIECES)
    counts = Counter(word for text in _normal(texts) for word in words_to_spell(text))
    del counts[UNKNOWN]
    vocabulary = _numbered(specials, _by_count(counts)[:room])
    backend = tokenizers.Tokenizer(models.WordLevel(vocabulary, unk_token=UNKNOWN))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.decoder = decoders.WordPiece()
    backend.add_special_tokens(specials)
    return str(backend.to_str())


def _room(size: int, specials: list[str], fewest: int) -> int:
    if size < len(specials) + fewest:
        raise InputError(
            f"a vocabulary of {size:,} is too small for its {len(specials):,} special tokens and "
            f"{fewest} pieces of text. Make it at least {len(specials) + fewest:,}."
        )
    return size - len(specials)


def _normal(texts: Iterable[str]) -> list[str]:
    normal = [normal_form(text) for text in texts]
    if not any(map(str.strip, normal)):
        raise InputError("there is no text to train a tokenizer on.")
    return normal


def _by_count(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda each: (-counts[each], each))


def _numbered(specials: list[str], pieces: Iterable[str]) -> dict[str, int]:
    return {piece: number for number, piece in enumerate(dict.fromkeys([*specials, *pieces]))}


def _learn(backend: Any, model: Any, trainer: Any, texts: list[str]) -> dict[str, Any]:
    """What a trainer makes of the words that `backend` finds, as `tokenizer.json` states it."""
    learner = tokenizers.Tokenizer(model)
    learner.normalizer = backend.normalizer
    learner.pre_tokenizer = pre_tokenizers.Sequence([backend.pre_tokenizer, _short_words()])
    learner.train_from_iterator(texts, trainer)
    return dict(json.loads(learner.to_str())["model"])


def _short_words() -> Any:
    return pre_tokenizers.Split(Regex(f".{{{_LONGEST_WORD}}}"), "isolated")


def _in_order(learned: dict[str, Any]) -> list[str]:
    return sorted(learned["vocab"], key=learned["vocab"].get)


def _characters_in(backend: Any, texts: list[str]) -> tuple[list[str], dict[str, str]]:
    """The characters once normalised, commonest first, and what each written one becomes."""
    written: Counter[str] = Counter()
    for text in texts:
        written.update(text)
    normalise = backend.normalizer.normalize_str if backend.normalizer else str
    forms = {character: normalise(character) for character in written}
    counts: Counter[str] = Counter()
    for character, form in forms.items():
        counts.update(dict.fromkeys(form, written[character]))
    return _by_count(counts), forms


def _within_alphabet(
    backend: Any, texts: list[str], room: int, pieces_of: Callable[[str], list[str]] = list
) -> tuple[list[str], list[str]]:
    """The pieces of the characters that fit, and the texts with spaces for the other characters.

    The trainers' own limit on the alphabet breaks ties by hash order.
    """
    characters, forms = _characters_in(backend, texts)
    alphabet: list[str] = []
    for character in filter(str.strip, characters):
        if len(alphabet) + len(pieces := pieces_of(character)) > _ALPHABET_SHARE * room:
            break
        alphabet += pieces
    kept = set(alphabet)
    rare = {ord(each): " " for each, form in forms.items() if not kept.issuperset(form.strip())}
    return alphabet, [text.translate(rare) for text in texts] if rare else texts


def _mark_word_starts(backend: Any) -> None:
    """Punctuation is split off, and yet decoding knows where the spaces were."""
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.WhitespaceSplit(),
            pre_tokenizers.Metaspace(_WORD_START, split=False),
            pre_tokenizers.Split(Regex(rf"{_WORD_START}?[\p{{P}}<>]"), "isolated"),
        ]
    )
    backend.decoder = decoders.Metaspace(_WORD_START)


def _merges(
    backend: Any, texts: list[str], specials: list[str], room: int, alphabet: list[str]
) -> Any:
    trainer = trainers.BpeTrainer(vocab_size=room, initial_alphabet=alphabet, show_progress=False)
    learned = _learn(backend, models.BPE(), trainer, texts)
    merges = [tuple(pair) for pair in learned["merges"]]
    return models.BPE(_numbered(specials, _in_order(learned)), merges, unk_token=UNKNOWN)


def _bpe(backend: Any, texts: list[str], specials: list[str], room: int) -> Any:
    _mark_word_starts(backend)
    alphabet, texts = _within_alphabet(backend, texts, room)
    return _merges(backend, texts, specials, room, alphabet)


def _byte_bpe(backend: Any, texts: list[str], specials: list[str], room: int) -> Any:
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return _merges(backend, texts, specials, room, pre_tokenizers.ByteLevel.alphabet())


def _wordpiece(backend: Any, texts: list[str], specials: list[str], room: int) -> Any:
    lowercase = backend.normalizer is not None
    backend.normalizer = normalizers.BertNormalizer(lowercase=lowercase, strip_accents=False)
    splitters = [pre_tokenizers.BertPreTokenizer(), _short_words()]
    backend.pre_tokenizer = pre_tokenizers.Sequence(splitters)
    backend.decoder = decoders.WordPiece(_CONTINUING)

    def pieces_of(character: str) -> list[str]:
        twice = backend.normalizer.normalize_str(character * 2)
        alone = len(backend.pre_tokenizer.pre_tokenize_str(twice)) > 1
        return [character] if alone else [character, _CONTINUING + character]

    alphabet, texts = _within_alphabet(backend, texts, room, pieces_of)
    # The trainer would number continuing characters in hash order, and it breaks ties by number.
    trainer = trainers.WordPieceTrainer(
        vocab_size=room, special_tokens=alphabet, show_progress=False
    )
    learned = _learn(backend, models.WordPiece(), trainer, texts)
    return models.WordPiece(_numbered(specials, _in_order(learned)), unk_token=UNKNOWN)


def _unigram(backend: Any, texts: list[str], specials: list[str], room: int) -> Any:
    _mark_word_starts(backend)
    _, texts = _within_alphabet(backend, texts, room)
    trainer = trainers.UnigramTrainer(vocab_size=room, show_progress=False)
    scores = dict(_learn(backend, models.Unigram(), trainer, texts)["vocab"])
    # The trainer sums in hash order, and in that order too it gives the characters that it had
    # pruned scores that rise from the lowest in equal steps.
    lowest = min(scores.values())
    for piece, score in scores.items():
        steps = (score - lowest) / _UNIGRAM_STEP
        pruned = len(piece) == 1 and abs(steps - round(steps)) < 1e-6
        scores[piece] = round(lowest if pruned else score, 3)
    kept = sorted(scores, key=lambda piece: (len(piece) > 1, -scores[piece], piece))[:room]
    vocabulary = [(piece, scores.get(piece, 0.0)) for piece in [*specials, *kept]]
    return models.Unigram(vocabulary, specials.index(UNKNOWN))


def _words(backend: Any, texts: list[str], specials: list[str], room: int) -> Any:
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(_WORD), "removed", invert=True)
    backend.decoder = decoders.WordPiece()
    trainer = trainers.WordLevelTrainer(vocab_size=room + 1, show_progress=False)
    learned = _in_order(_learn(backend, models.WordLevel(), trainer, texts))
    words = [word for word in learned if word != UNKNOWN][:room]
    return models.WordLevel(_numbered(specials, words), unk_token=UNKNOWN)


def _characters(backend: Any, texts: list[str], specials: list[str], room: int) -> Any:
    backend.decoder = decoders.Fuse()
    characters = list(dict.fromkeys([" ", "\n", *_characters_in(backend, texts)[0]]))
    return models.BPE(_numbered(specials, characters[:room]), [], unk_token=UNKNOWN)


_TRAINERS: dict[TokenizerKind, Callable[[Any, list[str], list[str], int], Any]] = {
    "bpe": _bpe,
    "byte-bpe": _byte_bpe,
    "wordpiece": _wordpiece,
    "unigram": _unigram,
    "words": _words,
    "characters": _characters,
}
