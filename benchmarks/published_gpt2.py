"""Published GPT-2 (124M) on the WikiText-2 and LAMBADA test sets, beside its paper's figures.

WikiText-2, published 29.41. The paper undoes the corpus's tokenisation, and divides the loss by
the corpus's own count of tokens, which are its words and line ends. So does this. What differs:
its de-tokenisers were not released, so these are our own, and are not proved to be invertible; it
states no stride; and it does not say whether rare words were <unk>. They are taken to be, as the
same articles with WikiText-103's larger vocabulary are given 37.50.

LAMBADA, published 45.99. `regraft evaluate` asks for the whole last word, with no filter. The
paper is known to have scored the last piece alone, and it describes a stop-word filter whose list
it does not give. scikit-learn's stands in. All variants come from the same forward passes.
"""

import gzip
import json
import math
import re
import tempfile
import time
from pathlib import Path

import torch
from common import parser
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

import regraft
from regraft.core import progress
from regraft.encoders.devices import choose_device, choose_precision
from regraft.encoders.sources import locate
from regraft.generation.likelihood import last_word, verdicts
from regraft.generation.measures import accuracy
from regraft.generation.voice import Voice
from regraft.objectives.softmax import cross_entropy

GPT2 = "openai-community/gpt2"
DETOKENISERS = [
    (r" @([-,.])@ ", r"\1"),
    (r'" ([^"\n]*?) "', r'"\1"'),
    (r" ([.,;:!?%)\]])(?= )", r"\1"),
    (r"([(\[$£]) ", r"\1"),
    (r" ('(?:s|t|d|m|re|ve|ll))\b", r"\1"),
    (r"(?<==) (?==)", ""),
    (r"(?m)^ | $", ""),
]


def lines_of(path: Path, most: int | None) -> list[str]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return list(file)[:most]


def wikitext(options) -> None:
    name = "wikitext2_raw/wiki.test.raw.gz" if options.raw else "wikitext2/test.txt.gz"
    lines = lines_of(options.corpora / "text" / name, options.lines)
    text = "".join(lines)
    words = len(text.split())
    for pattern, replacement in () if options.raw else DETOKENISERS:
        text = re.sub(pattern, replacement, text)
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, "wikitext.txt")).write_text(text, encoding="utf-8")
        running = {"precision": options.precision, "device": options.device}
        result = regraft.evaluate(GPT2, file, documents="files", stride=options.stride, **running)
    facts = result.language
    print(f"{name}, {'as it is' if options.raw else 'de-tokenised'}. {facts.method}")
    for title, count in (
        ("per word or line end of the corpus (published: 29.41)", words + len(lines)),
        ("per word of the corpus", words),
        ("per piece", facts.counts["pieces"]),
    ):
        scale = facts.counts["pieces"] / count
        low, high = (each**scale for each in result.interval)
        value = math.exp(facts.nats / count)
        print(f"  perplexity {value:6.2f} ({low:.2f} to {high:.2f}) {title}, of {count:,}")
    print(
        f"  {result.scores['bits_per_byte']} bits per byte of the text as it was read", flush=True
    )


def lambada(options) -> None:
    lines = lines_of(options.corpora / "text" / "lambada" / "lambada_test.jsonl.gz", options.lines)
    device = choose_device(options.device)
    voice = Voice.load(locate(GPT2), device, choose_precision(options.precision, device))
    spelled = (voice.lexicon.decode([piece]) for piece in range(voice.lexicon.size))
    stops = [each.startswith(" ") and each[1:].lower() in ENGLISH_STOP_WORDS for each in spelled]
    stopped = torch.tensor(stops, device=device)

    def verdict(logits, right):
        choices = logits.argmax(1), logits.masked_fill(stopped, -math.inf).argmax(1)
        return torch.stack([*(each == right for each in choices), cross_entropy(logits, right)], 1)

    stretches = [last_word(voice, json.loads(line)["text"]) for line in lines]
    total = sum(each.targets for each in stretches)
    with progress.showing(), progress.step("scoring", total) as done:
        found = verdicts(voice, stretches, verdict, done)
    print(f"LAMBADA, {len(found):,} passages (published: 45.99)")
    for title, right in (
        ("the whole word, as `regraft evaluate` gives it", lambda each: each[:, 0].all()),
        ("the whole word, with the stop-word filter", lambda each: each[:, 1].all()),
        ("the last piece", lambda each: each[-1, 0]),
        ("the last piece, with the stop-word filter", lambda each: each[-1, 1]),
    ):
        score, (low, high) = accuracy(list(map(right, found)))
        print(f"  accuracy {score:5.2f} ({low:.1f} to {high:.1f}) on {title}")
    nats = sum(each[:, 2].sum() for each in found)
    print(f"  perplexity {math.exp(nats / len(found)):.2f} of the whole word", flush=True)


def main() -> None:
    flags = parser(__doc__)
    flags.add_argument("--only", choices=["wikitext", "lambada"])
    flags.add_argument("--stride", type=int, default=768, help="a smaller one is slower")
    flags.add_argument("--raw", action="store_true", help="no <unk>, and no de-tokenisers")
    flags.add_argument("--lines", type=int, help="only the first so many, to try the script")
    flags.add_argument("--precision", default="auto")
    flags.add_argument("--device")
    options = flags.parse_args()
    precision = choose_precision(options.precision, choose_device(options.device))
    print(f"{precision}, {'a sample' if options.lines else 'in full'}")
    for part in (wikitext, lambada):
        if options.only in (None, part.__name__):
            start = time.process_time()
            part(options)
            print(f"  {time.process_time() - start:.0f} CPU-seconds", flush=True)


if __name__ == "__main__":
    main()
