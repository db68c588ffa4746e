"""T5's spans, and translation."""

import numpy as np
import pytest
import tiny_text
import torch
from tiny_text import WINDOW, marks, new_model, one_pass, sample

from regraft.corpus.streams import Stream, Texts
from regraft.objectives.base import Draw


def spliced(lexicon, ids, answer):
    spans = {}
    assert answer[-1] == lexicon.end
    for piece in answer[:-1].tolist():
        if piece in lexicon.sentinels:
            span = spans[piece] = []
        else:
            span.append(piece)
    assert list(spans) == lexicon.sentinels[: len(spans)]
    assert all(spans.values())
    return [piece for each in ids.tolist() for piece in spans.get(each, [each])], spans


def test_the_spans_of_the_docstring():
    model = new_model("t5")
    (a, b, c, d, e, f), (x, y), end = range(20, 26), model.lexicon.sentinels[:2], model.lexicon.end
    texts = Texts(streams=[Stream.of([[[a, b, c, d, e, f]]])])
    taken = one_pass(model, "span-corruption", train=texts, mask_rate=0.5, span=1.5)
    found = (taken.mark(0, Draw(0, epoch)) for epoch in range(80))
    seen = [(each.ids.tolist(), targets["span-corruption"].tolist()) for each, targets in found]
    assert ([a, x, d, y, f, end], [x, b, c, y, e, end]) in seen


@pytest.mark.parametrize("packing", ["blocks", "sentences"])
@pytest.mark.parametrize(("rate", "span"), [(0.15, 3), (0.5, 1), (0.9, 1), (0.99, 9)])
def test_splicing_restores_the_text_with_unknown_pieces_in_it(rate, span, packing):
    model, random = new_model("t5"), np.random.default_rng(0)
    pieces = [model.lexicon.unknown, *range(20, 26)]
    texts = Texts(streams=[Stream.of([[random.choice(pieces, size) for size in range(1, 70)]])])
    how = {"mask_rate": rate, "span": span, "packing": packing}
    for passage, targets in marks(one_pass(model, "span-corruption", train=texts, **how)):
        answer = targets["span-corruption"]
        assert spliced(model.lexicon, passage.ids, answer)[0] == passage.original.tolist()
        hidden = np.isin(passage.ids, model.lexicon.sentinels)
        assert not (hidden[1:] & hidden[:-1]).any()
        assert len(answer) <= WINDOW


def test_15_percent_is_corrupted_in_spans_of_3_anywhere_in_the_text():
    model = new_model("t5", window=128)
    taken = one_pass(model, "span-corruption", train=tiny_text.texts(model, 200), window=128)
    lengths, openings, closings = [], [], []
    for passage, targets in marks(taken)[:-1]:
        _, spans = spliced(model.lexicon, passage.ids, targets["span-corruption"])
        assert (sum(map(len, spans.values())), len(spans)) == (19, 6)
        lengths += map(len, spans.values())
        openings.append(passage.ids[0] in spans)
        closings.append(passage.ids[-2] in spans)
    assert {1, 2, 3, 4, 5, 6} <= set(lengths)
    assert np.mean(openings) < 0.2 > np.mean(closings)


@torch.no_grad()
@pytest.mark.parametrize("architecture", ["transformer", "t5", "bilstm", "evolved"])
def test_a_decoder_reads_the_source_and_only_the_answer_so_far(architecture):
    model = new_model(architecture)
    taken = one_pass(model, "translation")
    (objective,), batch = taken.parts, sample(taken)
    answer = batch.targets["translation"][0]
    length = int((answer >= 0).sum())
    assert answer[length - 1] == model.lexicon.end

    def logits():
        return objective.logits(model, batch, objective.states(model, batch))[:length]

    before = logits()
    answer[3] = model.lexicon.mask
    after = logits()
    assert (after != before).any(1).tolist() == [place > 3 for place in range(length)]
    batch.ids[0, 1] = model.lexicon.mask
    assert (logits() != after).any(1).all()


@torch.no_grad()
def test_labels_are_smoothed_in_training_alone():
    model = new_model("transformer", dropout=0.0)
    taken = one_pass(model, "translation", smoothing=0.1)
    (objective,), batch = taken.parts, sample(taken)
    logits = objective.logits(model, batch, objective.states(model, batch))
    for training, smoothing in ((False, 0.0), (True, 0.1)):
        loss = torch.nn.CrossEntropyLoss(label_smoothing=smoothing)
        found = tiny_text.mean_losses(model.train(training), taken, batch)["translation"]
        assert found == pytest.approx(float(loss(logits, batch.answers("translation"))), abs=1e-5)
