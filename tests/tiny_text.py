"""A made-up corpus, and tiny language models of every architecture to learn from it."""

import itertools
import random
from functools import cache

import numpy as np
import tiny
import torch

from regraft.corpus.pair_sources import PairReading
from regraft.corpus.pairs import open_pairs
from regraft.corpus.streams import Stream, Texts
from regraft.encoders.architectures import ARCHITECTURES
from regraft.encoders.loading import Loading
from regraft.encoders.shape import Blueprint, Shape
from regraft.encoders.sources import locate
from regraft.models.language import LanguageModel, Upbringing
from regraft.objectives.base import Draw
from regraft.objectives.text.catalogue import OBJECTIVES, in_passes
from regraft.objectives.text.frequencies import equip
from regraft.objectives.text.passes import TextPass
from regraft.objectives.text.settings import Lesson, Settings
from regraft.text.new_tokenizers import train_lexicon

WINDOW, WIDTH = 32, 16
LANGUAGES = ("en", "de")
DRAW = Draw(0, 0)
NUMBERED = 1000


def documents(count=12, seed=0):
    """Each is a list of sentences on one topic."""
    chance = random.Random(seed)
    return [
        [f"{tiny.sentence(chance, topic).capitalize()}." for _ in range(chance.randint(3, 9))]
        for topic in chance.choices(list(tiny.TOPICS), k=count)
    ]


def translated(sentence):
    """The words in reverse order, in capitals."""
    return " ".join(sentence.removesuffix(".").upper().split()[::-1]) + "."


def write_corpus(path, count=40, seed=0):
    """A document to a paragraph."""
    paragraphs = map(" ".join, documents(count, seed))
    path.write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
    return path


def write_parallel(folder, count=20, seed=0):
    """A sentence to a line, in `train.en` and `train.de`."""
    lines = [sentence for each in documents(count, seed) for sentence in each]
    folder.mkdir(exist_ok=True)
    (folder / "train.en").write_text("\n".join(lines), encoding="utf-8")
    (folder / "train.de").write_text("\n".join(map(translated, lines)), encoding="utf-8")
    return folder


@cache
def lexicon(frame="both", kind="words", window=WINDOW, codes=()):
    sentences = [sentence for each in documents(40) for sentence in each]
    return train_lexicon(
        [*sentences, *map(translated, sentences)],
        kind=kind,
        size=400,
        frame=frame,
        window=window,
        sentinels=12,
        codes=codes,
    )


def new_model(architecture, context=None, kind="words", languages=(), codes=(), seed=0, **sizes):
    """With no heads yet. `sizes` are fields of `Shape`."""
    maker = ARCHITECTURES[architecture]
    context = context or maker.contexts[0]
    shape = Shape(**{"width": WIDTH, "window": WINDOW, "filters": 16} | sizes)
    own = lexicon("none" if context == "causal" else maker.frame, kind, shape.window, codes)
    blueprint = Blueprint(
        name=architecture,
        shape=shape,
        context=context,
        tokenizer=own.tokenizer,
        pieces=own.size,
        languages=languages,
    )
    torch.manual_seed(seed)
    upbringing = Upbringing(shape=shape, decoder=maker.decoder, languages=languages, codes=codes)
    return LanguageModel(maker.new(blueprint), own, upbringing)


def load_model(name, **how):
    return LanguageModel.load(locate(str(name)), Loading(device=torch.device("cpu"), **how))


def stream(model, text, language=None, code=None):
    """Sentences but a document's first have a space before them, as in running text."""
    spaced = [[first, *(f" {each}" for each in others)] for first, *others in text]
    return Stream.of([model.lexicon.encode(each) for each in spaced], language, code)


def texts(model, count=12, seed=0):
    return Texts(streams=[stream(model, documents(count, seed))])


def parallel_texts(model, count=6, seed=0):
    text = documents(count, seed)
    sides = (text, [list(map(translated, each)) for each in text])
    pair = tuple(stream(model, *each) for each in zip(sides, LANGUAGES, strict=True))
    return Texts(streams=list(pair), parallel=[pair])


def labelled_pairs(count=60, seed=0):
    """Two sentences on one topic are an entailment. Each premise also has a contradiction."""
    chance, rows = random.Random(seed), []
    for _ in range(count // 2):
        own, other = chance.sample(list(tiny.TOPICS), 2)
        premise = tiny.sentence(chance, own)
        for topic, label in ((own, "entailment"), (other, "contradiction")):
            hypothesis = tiny.sentence(chance, topic)
            rows.append({"premise": premise, "hypothesis": hypothesis, "label": label})
    return rows


def pairs(data=None, dev=None, **reading):
    data = labelled_pairs() if data is None else data
    return open_pairs(data, dev=dev, test=None, reading=PairReading(**reading))


def lesson(model, train=None, window=WINDOW, **settings):
    return Lesson(model, train or texts(model), Settings(**settings), window)


def passes(model, *objectives, train=None, **settings):
    """The passes of these objectives, whose heads the model is given."""
    entries = {OBJECTIVES[name]: 1.0 for name in objectives}
    for entry in entries:
        entry.check(model)
    if train is None and any("parallel" in entry.needs for entry in entries):
        train = parallel_texts(model)
    taught = lesson(model, train, **settings)
    made = [TextPass(parts, taught.train) for parts in in_passes(entries, taught)]
    for each in made:
        equip(model, each)
    return made


def one_pass(model, *objectives, **how):
    (only,) = passes(model, *objectives, **how)
    return only


def sample(taken, draw=DRAW):
    """A batch of the longest and the shortest examples, so that it has padding."""
    by_length = np.argsort(taken.shapes[:, 1], kind="stable")
    return taken.marked(by_length[[-1, -2, 1, 0]], draw)


@torch.no_grad()
def mean_losses(model, taken, batch=None):
    losses = taken.losses(model, batch or sample(taken))
    return {name: float(each.mean()) for name, each in losses.items()}


def numbered(lengths, first=NUMBERED, **labels):
    """From each document's sentence lengths, a stream in which no two pieces are the same.

    They are past the vocabulary: good for layouts and masks, but not for an encoder to read.
    """
    pieces = itertools.count(first)
    text = [[list(itertools.islice(pieces, length)) for length in each] for each in lengths]
    return Stream.of(text, **labels)


def marks(taken, draw=DRAW):
    """Every example of a pass, with its targets."""
    return [taken.mark(example, draw) for example in range(len(taken.shapes))]
