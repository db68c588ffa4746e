"""Neighbouring runs of sentences, and translations."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from tiny_text import LANGUAGES, NUMBERED, new_model, numbered, one_pass

from regraft import InputError
from regraft.corpus.streams import Stream, Texts
from regraft.objectives.base import Draw
from regraft.objectives.text.pairs import Neighbours, Translations
from regraft.objectives.text.passes import TextPass
from regraft.objectives.text.settings import Lesson, Settings

NEXT, PREVIOUS, RANDOM = range(3)
RELATIONS = ("next", "previous", "random")


def layout(streams, window=32, relations=RELATIONS, held=None, **settings):
    train = Texts(streams=streams)
    taught = Lesson(new_model("bilstm"), train, Settings(**settings), window)
    return Neighbours(taught, Texts(streams=held) if held else train, relations)


def drawn(neighbours, epochs=1):
    random = np.random.default_rng(0)
    for _ in range(epochs):
        for source, lengths in enumerate(neighbours.lengths):
            for number in range(len(lengths)):
                yield neighbours.passage(source, number, random)


def halves(passage):
    """The places in the stream of each part's pieces."""
    return [passage.ids[passage.text & (passage.segments == each)] - NUMBERED for each in (0, 1)]


@cache
def prose():
    """Sentences of about 25 pieces, some very long, in short documents and long ones."""
    random = np.random.default_rng(0)
    counts = random.choice([2, 3, 5, 8, 20, 40], 400)
    return numbered([random.lognormal(3.1, 0.55, count).astype(int) + 1 for count in counts])


@cache
def pairs(window, short_rate):
    return list(drawn(layout([prose()], window, short_rate=short_rate), epochs=1 + window // 64))


def test_each_relation_has_an_equal_share_and_is_what_it_says():
    stream, passages = prose(), pairs(128, 0.1)
    openings = stream.sentences[stream.documents]
    for answer, count in Counter(each.answer for each in passages).items():
        assert count / len(passages) == pytest.approx(1 / 3, abs=0.025), answer
    for passage in passages:
        assert len(passage.ids) <= 128
        first, second = halves(passage)
        assert (np.diff(first) == 1).all() and (np.diff(second) == 1).all()
        ours, also, theirs, too = np.searchsorted(
            openings, [*first[[0, -1]], *second[[0, -1]]], "right"
        )
        assert ours == also and theirs == too
        assert (ours != theirs) == (passage.answer == RANDOM)
        earlier, later = (second, first) if passage.answer == PREVIOUS else (first, second)
        if passage.answer != RANDOM:
            one, other = np.searchsorted(stream.sentences, [earlier[-1], later[0]], "right")
            assert other == one + 1


def cues(passage):
    """All that can be told without reading: lengths, cut sentences, and where documents open."""
    stream, found = prose(), [len(passage.ids), len(halves(passage)[0]) - len(halves(passage)[1])]
    for part in halves(passage):
        inside = np.searchsorted(stream.sentences, part[[0, -1]], "right")
        starts, ends = stream.sentences[inside - 1], stream.sentences[inside]
        found += [len(part), inside[1] - inside[0], starts[0] == part[0], ends[1] == part[-1] + 1]
        found += [*(np.minimum(ends, part[-1] + 1) - np.maximum(starts, part[0]))]
    return found


def best_threshold(values, labels):
    """The highest balanced accuracy of any rule that compares one value with a number."""
    steps = np.unique(values)
    yes, no = (np.sort(values[labels == each]) for each in (True, False))
    gaps = np.searchsorted(yes, steps, "right") / len(yes) - np.searchsorted(
        no, steps, "right"
    ) / len(no)
    return 0.5 + np.abs(gaps).max() / 2


@pytest.mark.parametrize(("window", "short_rate"), [(48, 0.0), (128, 0.1), (128, 1.0)])
def test_lengths_and_cuts_do_not_give_the_answer_away(window, short_rate):
    passages = pairs(window, short_rate)
    table, answers = (
        np.array(list(map(cues, passages))),
        np.array([each.answer for each in passages]),
    )
    for other in (PREVIOUS, RANDOM):
        rows = np.isin(answers, [NEXT, other])
        scores = [best_threshold(column, answers[rows] == NEXT) for column in table[rows].T]
        assert max(scores) < 0.535, (RELATIONS[other], np.round(scores, 3))


def test_a_random_part_does_not_open_a_document_as_the_next_one_never_does():
    openings = prose().sentences[prose().documents]
    starts = [halves(each)[1][0] for each in pairs(128, 0.1) if each.answer == RANDOM]
    assert not np.isin(starts, openings).any()


def test_an_epoch_holds_every_piece_when_the_sentences_fit():
    random = np.random.default_rng(0)
    stream = numbered([random.integers(1, 14, random.integers(1, 12)) for _ in range(60)])
    passages = list(drawn(layout([stream], relations=("next", "previous"))))
    seen = Counter(piece for each in passages for piece in each.ids[each.text])
    assert sorted(seen) == stream.ids.tolist()
    assert seen.total() < 1.15 * len(stream.ids)


def test_a_document_of_one_sentence_has_no_answer():
    lone, pair = drawn(layout([numbered([[50], [3, 3]]), Stream.of([])]))
    assert (lone.answer, len(lone.ids), lone.segments.max()) == (None, 31, 0)
    assert pair.answer is not None


def test_where_a_stream_is_one_document_the_random_part_is_from_another_in_its_language():
    streams = [
        numbered([[4] * 40], first=first, language=language)
        for first, language in ((1000, "en"), (2000, "en"), (3000, "de"), (4000, "de"))
    ]
    passages = drawn(layout([*streams, Stream.of([], "en")], relations=("random",)))
    found = {tuple(part[0] // 1000 for part in halves(each)) for each in passages}
    assert found == {(0, 1), (1, 0), (2, 3), (3, 2)}


def test_one_held_out_document_takes_its_random_parts_from_the_training_text():
    held = [numbered([[4] * 40], first=5000)]
    passages = list(drawn(layout([numbered([[4] * 9] * 2)], relations=("random",), held=held)))
    assert passages
    assert all(first.min() >= 4000 > second.max() for first, second in map(halves, passages))


@pytest.mark.parametrize(
    ("streams", "message"),
    [
        ([numbered([[5]] * 30)], "hardly any document has two"),
        ([numbered([[5] * 30])], "all one"),
        ([numbered([[5] * 30], language=each) for each in LANGUAGES], "all one"),
    ],
)
def test_text_without_the_structure_is_refused(streams, message):
    with pytest.raises(InputError, match=message):
        layout(streams)


def test_sentence_order_needs_only_one_document():
    passages = drawn(layout([numbered([[5] * 90])], relations=("next", "previous")))
    assert {each.answer for each in passages} == {NEXT, PREVIOUS}


def parallel(*sides, languages=("en", "de", "fr")):
    source, *targets = (
        numbered([lengths], first=NUMBERED * (1 + number), language=languages[number])
        for number, lengths in enumerate(sides)
    )
    return Texts(streams=[source, *targets], parallel=[(source, each) for each in targets])


def translations(model, texts, joined, window=8):
    return Translations(Lesson(model, texts, Settings(), window), texts, joined=joined)


def test_a_translation_that_just_fits_is_kept_and_longer_ones_are_counted():
    made = translations(new_model("transformer"), parallel([7, 2, 8, 2], [2, 7, 2, 8]), False)
    found = [(each.ids[each.text].tolist(), each.answer.tolist()) for each in drawn(made)]
    assert found == [([*range(1000, 1007)], [2000, 2001]), ([1007, 1008], [*range(2002, 2009)])]
    assert "2 of 4 translations pass the window of 8" in made.notes[0]


@pytest.mark.parametrize(
    ("texts", "message"),
    [(parallel([9], [9]), "Raise --window"), (Texts(streams=[numbered([[3]])]), "parallel text")],
)
def test_no_translation_at_all_is_refused(texts, message):
    with pytest.raises(InputError, match=message):
        translations(new_model("bilstm"), texts, False)


def test_with_several_targets_the_source_names_the_one_that_is_wanted():
    model = new_model("transformer", codes=("de", "fr"))
    german, french = drawn(translations(model, parallel([2], [3], [4]), False))
    end = model.lexicon.end
    assert german.ids.tolist() == [*model.lexicon.code("de"), 1000, 1001, end]
    assert french.ids.tolist() == [*model.lexicon.code("fr"), 1000, 1001, end]
    assert (german.answer[0], french.answer[0]) == (2000, 3000)


def test_both_halves_of_a_joined_pair_start_at_position_0_in_their_own_languages():
    made = translations(new_model("xlm", languages=LANGUAGES), parallel([2], [3]), True)
    found = {
        (tuple(each.ids[each.text]), tuple(each.more["positions"]), tuple(each.more["languages"]))
        for each in drawn(made, epochs=12)
    }
    assert found == {  # Each half opens with a special token, so their first words line up too.
        ((1000, 1001, 2000, 2001, 2002), (0, 1, 2, 0, 1, 2, 3, 4), (0, 0, 0, 1, 1, 1, 1, 1)),
        ((2000, 2001, 2002, 1000, 1001), (0, 1, 2, 3, 0, 1, 2, 3), (1, 1, 1, 1, 0, 0, 0, 0)),
    }


@pytest.mark.parametrize("known", [LANGUAGES, ("en",)])
def test_positions_restart_whichever_languages_the_model_knows(known):
    taken = one_pass(new_model("xlm", languages=known), "masked-translation")
    texts = parallel([2], [3], [3])
    batch = TextPass(dict.fromkeys(taken.parts, 1.0), texts).marked(np.array([1, 0]), Draw(0, 0))
    assert (batch.more["positions"] == 0).sum(1).tolist() == [2, 2]
