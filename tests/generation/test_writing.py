import pytest
import tiny_text
import torch

from regraft.generation.decoding import Decoding
from regraft.generation.search import Request, search
from regraft.generation.steps import Continuing
from regraft.generation.writing import answer_pieces, answers, continuations

SENTENCES = tiny_text.documents(3, seed=5)[0]
PROMPTS = [
    " ".join(each.split()[:count]) for count, each in zip((2, 5, 3), SENTENCES[:3], strict=True)
]
CAUSAL = ("gpt2", "next-word")
WAYS = [
    {},
    {"penalty": 1.5},
    {"beams": 3},
    {"beams": 4, "length_penalty": 0.0},
    {"beams": 3, "length_penalty": 2.0, "penalty": 1.3},
]


def their_pieces(model, ids, way, length, end):
    options = {"num_beams": way.get("beams", 1), "repetition_penalty": way.get("penalty", 1.0)}
    options |= {"length_penalty": way.get("length_penalty", 1.0)} if "beams" in way else {}
    ids = torch.tensor([ids])
    found = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=length, eos_token_id=end, **options
    )
    return found[0, 1 if model.config.is_encoder_decoder else ids.shape[1] :].tolist()


@pytest.mark.parametrize("way", WAYS, ids=str)
def test_a_batch_of_continuations_is_what_transformers_writes_one_by_one(voice, theirs, way):
    ours, model = voice(*CAUSAL), theirs("CausalLM", *CAUSAL)
    for found in continuations(ours, PROMPTS, Decoding(**way), 12):
        (ids,) = ours.lexicon.encode([found.prompt])
        whole = ids + their_pieces(model, ids, way, 12, ours.lexicon.end)
        assert found.prompt + found.text == ours.lexicon.decode(whole)
        logs = model(torch.tensor([whole])).logits[0].log_softmax(1)
        expected = sum(float(logs[at - 1, whole[at]]) for at in range(len(ids), len(whole)))
        assert found.log_probability == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("way", WAYS[2:], ids=str)
def test_beams_that_end_early_are_ranked_as_transformers_ranks_them(voice, theirs, way):
    ours, lengths = voice(*CAUSAL), set()
    (ids,) = ours.lexicon.encode(PROMPTS[:1])

    def written(ends):
        steps = Continuing(ours, torch.tensor([ids]))
        return list(search(steps, [Request(12, seen=ids)], Decoding(**way), ends)[0][0].pieces)

    for end in set(written(())):
        lengths.add(len(found := written({end})))
        assert found == their_pieces(theirs("CausalLM", *CAUSAL), ids, way, 12, end)
    assert min(lengths) < 12


@pytest.mark.parametrize("architecture", ["t5", "transformer"])
@pytest.mark.parametrize("way", [WAYS[0], WAYS[2]], ids=str)
def test_answers_are_transformers(voice, theirs, architecture, way):
    ours = voice(architecture, "translation")
    model = theirs("Seq2SeqLM", architecture, "translation")
    for found in answers(ours, PROMPTS, Decoding(**way), 8):
        ids, _ = ours.lexicon.frame(*ours.lexicon.encode([found.prompt]))
        assert found.text == ours.lexicon.decode(their_pieces(model, ids, way, 8, ours.lexicon.end))


@pytest.mark.parametrize("architecture", ["bilstm", "evolved", "bert"])
@torch.no_grad()
def test_beams_of_our_decoders_score_as_one_pass_does(voice, architecture):
    ours = voice(architecture, "translation")
    decoder = ours.model.decoder()
    sources = ours.lexicon.encode(PROMPTS)
    beams = answer_pieces(ours, sources, [Request(6)] * 3, Decoding(beams=3), {ours.lexicon.end})
    for source, (*_, found) in zip(sources, beams, strict=True):
        (ids, mask), pieces = ours.padded([ours.lexicon.frame(source)[0]]), list(found.pieces)
        before = torch.tensor([[decoder.start_id, *pieces[:-1]]])
        logits, _ = decoder(before, decoder.begin(ours.states(ids, mask), mask))
        expected = logits[0].log_softmax(1)[range(len(pieces)), pieces].sum()
        assert found.log_probability == pytest.approx(float(expected), abs=1e-3)


@pytest.mark.parametrize("way", [{"top_p": 0.9, "penalty": 1.2}, {"beams": 2}], ids=str)
@pytest.mark.parametrize(
    ("architecture", "objective", "how"),
    [
        (*CAUSAL, {}),
        ("gpt", "next-word", {}),
        ("transformer-xl", "next-word", {}),
        ("split-lstm", "both-ways", {"kind": "spelled", "packing": "sentences"}),
    ],
)
def test_batch_mates_change_nothing_even_past_the_window(voice, architecture, objective, how, way):
    ours = voice(architecture, objective, **how)
    prompts = [f"{PROMPTS[1]} Zanzibar", "", PROMPTS[0]]
    together = continuations(ours, prompts, Decoding(**way), 40)[0]
    (alone,) = continuations(ours, prompts[:1], Decoding(**way), 40)
    assert together.text == alone.text != ""


def test_the_seed_decides_the_samples(voice):
    first, again, other = (
        continuations(voice(*CAUSAL), ["", ""], Decoding(temperature=1, seed=seed), 8)
        for seed in (1, 1, 2)
    )
    assert first == again
    assert len({each.text for each in first + other}) == 4


@torch.no_grad()
def test_the_code_stays_first_and_work_grows_in_step_with_the_length(voice, theirs, monkeypatch):
    names, how = ("ctrl", "next-word"), {"codes": ("news", "verse")}
    ours, model = voice(*names, **how).under("verse"), theirs("CausalLM", *names, **how)
    read, carry = [], ours.model.encoder.carry
    monkeypatch.setattr(
        ours.model.encoder, "carry", lambda ids, memory: read.append(ids[0]) or carry(ids, memory)
    )
    text = torch.randint(20, 60, (1, 200), generator=torch.Generator().manual_seed(0))
    steps, held = Continuing(ours, text[:, :1]), 1
    steps.first()
    for length in range(2, 200):
        logits = steps.after(text[:, length - 1], None)
        held = held + 1 if len(read[-1]) == 1 else len(read[-1]) - 1
        assert min(length, 0.7 * tiny_text.WINDOW) <= held < tiny_text.WINDOW - 1
        if length % 20 == 0:
            window = torch.cat([torch.tensor([ours.code]), text[:, length - held : length]], 1)
            torch.testing.assert_close(logits, model(window).logits[:, -1], atol=1e-3, rtol=1e-3)
    assert sum(map(len, read)) < 5 * 200


@torch.no_grad()
def test_a_memory_reads_each_piece_once_and_forgets_nothing(voice):
    ours = voice("lstm", "next-word")
    text = torch.randint(20, 60, (2, 100), generator=torch.Generator().manual_seed(0))
    steps = Continuing(ours, text[:, :99])
    steps.first()
    found = steps.after(text[[1], 99], torch.tensor([1]))
    expected = ours.next_logits(ours.states(text, torch.ones_like(text))[1:, -1])
    torch.testing.assert_close(found, expected)
