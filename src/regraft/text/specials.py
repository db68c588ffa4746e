"""Special tokens: how they are spelled, and how to keep a user's text from spelling one."""

import json
import re
from collections.abc import Collection, Mapping, Sequence

import tokenizers

PAD, UNKNOWN, START, END, MASK = FIRST = ("<pad>", "<unk>", "<s>", "</s>", "<mask>")
"""What every vocabulary that regraft trains begins with."""
MASKS = (MASK, "[MASK]", "<|mask|>", "<special1>")
ENDS = (END, "<|endoftext|>", "<|end_of_text|>", "<eos>")
_SENTINEL = re.compile(r"<extra_id_(\d+)>")


def code_token(name: str) -> str:
    return f"<code:{name}>"


def special_tokens(sentinels: int, codes: Sequence[str]) -> list[str]:
    numbered = (f"<extra_id_{number}>" for number in range(sentinels))
    return [*FIRST, *numbered, *map(code_token, dict.fromkeys(codes))]


def sentinels_among(ids: Mapping[str, int]) -> list[int]:
    numbered = {int(match[1]): ids[token] for token in ids if (match := _SENTINEL.fullmatch(token))}
    return [numbered[number] for number in sorted(numbered)]


def blind_to(specials: Collection[int], definition: str) -> tokenizers.Tokenizer:
    """A tokenizer that reads the spellings of these ids as it reads any other text."""
    parts = json.loads(definition)
    model = parts["model"]
    # A unigram model would find them among its own pieces, so they get a space, which no word has.
    unigram = isinstance(model["vocab"], list)
    for token in parts["added_tokens"]:
        if token["id"] in specials:
            token["special"] = True
            token["content"] += " " * unigram
    for special in specials:
        if unigram and special < len(model["vocab"]):
            model["vocab"][special][0] += " "
    plain = parts | {"post_processor": None, "truncation": None, "padding": None}
    backend = tokenizers.Tokenizer.from_str(json.dumps(plain))
    backend.encode_special_tokens = True
    return backend
