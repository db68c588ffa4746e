"""Language models beside transformers' own, and the folders that they are saved as."""

import json

import pytest
import tiny
import tiny_text
import torch
import transformers
from tiny_text import LANGUAGES, load_model, mean_losses, new_model, one_pass, passes, sample
from torch.nn import functional

from regraft import InputError
from regraft.encoders.architectures import ARCHITECTURES

IGNORED = -100
PUBLISHED = [  # The architecture and its context, our objectives, and transformers' class for them.
    ("bert", "full", "masked next-sentence", "BertForPreTraining"),
    ("roberta", "full", "masked", "RobertaForMaskedLM"),
    ("albert", "full", "masked sentence-order", "AlbertForPreTraining"),
    ("electra", "full", "replaced-token", "ElectraForPreTraining"),
    ("gpt", "causal", "next-word", "OpenAIGPTLMHeadModel"),
    ("gpt2", "causal", "next-word", "GPT2LMHeadModel"),
    ("ctrl", "causal", "next-word", "CTRLLMHeadModel"),
    ("xlm", "full", "masked", "XLMWithLMHeadModel"),
    ("xlm", "full", "masked-translation", "XLMWithLMHeadModel"),
    ("xlm", "causal", "next-word", "XLMWithLMHeadModel"),
    ("xlnet", "full", "permutation", "XLNetLMHeadModel"),
    ("t5", "full", "span-corruption", "T5ForConditionalGeneration"),
    ("transformer", "full", "translation", "MarianMTModel"),
]


@torch.no_grad()
def stirred(model):
    """As it starts out, a model's loss hardly depends on its input."""
    for name, weight in model.named_parameters():
        if "embed_positions" not in name:  # Marian's sinusoids, which are not saved.
            weight.add_(0.15 * torch.randn_like(weight))
    return model


def save(model, folder, *objectives):
    taught = {"objectives": dict.fromkeys(objectives, 1.0)}
    model.upbringing = model.upbringing.model_copy(update=taught)
    folder.mkdir(exist_ok=True)
    model.save(folder)
    return folder


@pytest.fixture(scope="module", params=PUBLISHED, ids=lambda each: f"{each[0]} {each[2]}")
def published(request, tmp_path_factory):
    """A model, its pass, its folder, and the class that should find all its weights there."""
    architecture, context, objectives, family = request.param
    model = new_model(architecture, context, "bpe", LANGUAGES, dropout=0.0)
    taken = one_pass(model, *objectives.split())
    folder = save(stirred(model), tmp_path_factory.mktemp("model"), *objectives.split())
    return model, taken, folder, getattr(transformers, family)


def their_arguments(model, batch):
    """The batch as transformers' own collators would lay it out."""
    labels = {name: each.masked_fill(each < 0, IGNORED) for name, each in batch.targets.items()}
    last, family = list(labels.values())[-1], model.encoder.stated.model_type
    given = {"input_ids": batch.ids, "attention_mask": batch.mask, "labels": last}
    if family in ("bert", "albert"):
        name = "next_sentence_label" if family == "bert" else "sentence_order_label"
        given |= {"labels": labels["masked"], "token_type_ids": batch.segments, name: last[:, 0]}
    elif family == "xlm":  # It alone does not shift its labels.
        given |= {"langs": batch.more["languages"], "position_ids": batch.more.get("positions")}
    elif "next-word" in labels:
        given["labels"] = batch.ids.masked_fill(batch.mask == 0, IGNORED)
    elif family == "xlnet":
        rows, length = batch.ids.shape
        unseen, mapping = torch.zeros(2, rows, length, length)
        answers = torch.full_like(batch.ids, IGNORED)
        for row, order in enumerate(batch.more["order"]):
            targets = sorted(order.nonzero()[:, 0].tolist(), key=order.__getitem__)
            for turn, place in enumerate(targets):
                unseen[row, :, place] = 1
                unseen[row, targets[turn + 1 :], place] = 0
                mapping[row, turn, place], answers[row, turn] = 1, batch.ids[row, place]
        given |= {"perm_mask": unseen, "target_mapping": mapping, "labels": answers}
    return given


@pytest.mark.parametrize("training", [False, True])
def test_the_loss_and_its_gradient_are_transformers(published, training, monkeypatch):
    model, taken, folder, family = published
    theirs, report = family.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"]
    batch, read, states = sample(taken), [], model.states
    assert (batch.mask == 0).any()

    def reading(ids, *others, **more):
        read.append(ids)  # ELECTRA reads its generator's samples.
        return states(ids, *others, **more)

    monkeypatch.setattr(model, "states", reading)
    losses = taken.losses(model.train(training).requires_grad_(), batch)
    usual = theirs.config._attn_implementation
    assert model.encoder.model.config._attn_implementation == ("eager" if training else usual)
    ours = sum(each.mean() for name, each in losses.items() if name != "generator")
    given = their_arguments(model, batch) | {"input_ids": read[0]}
    expected = theirs.train(training)(**given).loss
    torch.testing.assert_close(ours, expected)
    (found,) = torch.autograd.grad(ours, model.encoder.piece_table.weight)
    (wanted,) = torch.autograd.grad(expected, theirs.get_input_embeddings().weight)
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-3)


@torch.no_grad()
def test_the_folder_loads_with_automodel_and_autotokenizer(published):
    model, _, folder, _ = published
    encoder, texts = model.eval().encoder, ["the card was late again today.", "My refund, please"]
    theirs = transformers.AutoModel.from_pretrained(folder)
    theirs = theirs.get_encoder() if theirs.config.is_encoder_decoder else theirs
    given = transformers.AutoTokenizer.from_pretrained(folder)(
        texts, padding=True, return_tensors="pt"
    )
    if theirs.config.model_type == "xlm":  # As for the published ones, a language must be named.
        given["langs"] = torch.full_like(given["input_ids"], theirs.config.lang2id["en"])
    states = theirs(**given).last_hidden_state
    for row, item in enumerate(encoder.tokenizer([(text,) for text in texts], "text")):
        ids, real = torch.tensor([item.windows[0].ids]), given["attention_mask"][row] == 1
        assert given["input_ids"][row][real].tolist() == ids[0].tolist()
        ours = encoder.states(ids, torch.ones_like(ids), 0 * ids)[0]
        torch.testing.assert_close(ours, states[row][real], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("architecture", "objectives", "sizes"),
    [
        ("bert", "masked next-sentence sentence-order replaced-token translation", {}),
        ("bert", "next-sentence", {}),
        ("albert", "masked sentence-order", {"shared": "attention"}),
        ("electra", "replaced-token masked", {"embedding": 8}),
        ("gpt2", "next-word span-corruption", {}),
        ("xlnet", "permutation masked", {}),
        ("t5", "span-corruption masked", {}),
        ("t5", "masked", {}),
        ("transformer", "translation shuffled-trigrams", {}),
        ("transformer", "masked", {}),
        ("split-lstm", "both-ways centre-word translation", {"kind": "spelled"}),
        ("transformer-xl", "next-word sentence-neighbour", {}),
        ("evolved", "translation masked", {}),
    ],
)
def test_saving_and_loading_keep_every_head(architecture, objectives, sizes, tmp_path):
    def losses(model):
        train = tiny_text.parallel_texts(model)
        made = passes(model, *objectives.split(), train=train)
        return [mean_losses(model, taken) for taken in made]

    model = new_model(architecture, **sizes)
    losses(model)
    model.untrained.clear()
    expected = losses(stirred(model))
    again = load_model(save(model, tmp_path / "model", *objectives.split()))
    assert losses(again) == [pytest.approx(each, rel=1e-5) for each in expected]
    assert (again.untrained, list(again.heads)) == ([], list(model.heads))


@pytest.mark.parametrize("shared", ["both", "attention", "feed-forward", "none"])
def test_albert_grows_with_depth_only_by_what_is_not_shared(shared):
    def size(layers):
        weights = new_model("albert", layers=layers, shared=shared).parameters()
        return sum(each.numel() for each in weights)

    width = tiny_text.WIDTH
    attention, forward = 4 * width**2 + 6 * width, 8 * width**2 + 7 * width
    own = {"both": 0, "attention": forward, "feed-forward": attention, "none": attention + forward}
    assert size(4) - size(1) == 3 * own[shared]


@torch.no_grad()
@pytest.mark.parametrize(
    "architecture", [name for name, each in ARCHITECTURES.items() if "causal" in each.contexts]
)
def test_carrying_on_equals_one_pass(architecture):
    model = stirred(new_model(architecture, "causal", languages=LANGUAGES))
    ids, memory, parts = torch.randint(20, 60, (2, 12)), None, []
    for part in ids.split([5, 1, 1, 5], 1):
        states, memory = model.encoder.carry(part, memory)
        parts.append(states)
    whole = model.states(ids, torch.ones_like(ids), 0 * ids)
    torch.testing.assert_close(torch.cat(parts, 1), whole, atol=1e-5, rtol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize("architecture", ["transformer", "t5"])
def test_writing_a_piece_at_a_time_equals_one_pass(architecture):
    model = new_model(architecture)
    decoder, ids = model.decoder(), torch.randint(20, 60, (2, 6))
    mask = functional.pad(torch.ones_like(ids[:, 2:]), (0, 2))
    source = stirred(model).states(ids, mask, 0 * ids)
    memory, parts = decoder.begin(source, mask), []
    for part in ids.split(1, 1):
        logits, memory = decoder(part, memory)
        parts.append(logits)
    whole, _ = decoder(ids, decoder.begin(source, mask))
    torch.testing.assert_close(torch.cat(parts, 1), whole, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "heads.safetensors").unlink(), "Copy the folder again"),
        (lambda folder: (folder / "heads.safetensors").write_text("{"), "Copy the folder again"),
        (
            lambda folder: (folder / "pretraining.json").write_text(json.dumps({"format": 99})),
            "Upgrade regraft",
        ),
    ],
)
def test_a_damaged_folder_is_refused(damage, message, tmp_path):
    model = new_model("lstm")
    one_pass(model, "next-word")
    damage(save(tiny.unsettled(model), tmp_path, "next-word"))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)
