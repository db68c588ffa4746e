import json

import pytest
import safetensors.torch
import tiny
import tiny_sentences as theirs
import torch
from numpy.testing import assert_allclose
from sentence_transformers.sentence_transformer import modules
from tiny_sentences import PROMPTS, TEXTS

import regraft
from regraft import InputError
from regraft.encoders.loading import Loading
from regraft.encoders.sentence_design import Dense, LayerNorm, Normalize, SentenceDesign
from regraft.encoders.sources import locate
from regraft.models.language import LanguageModel
from regraft.models.sentence_head import SentenceHead
from regraft.models.vectoriser import Vectoriser
from regraft.text.batches import pad

MODES = ("lasttoken", "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean")
INPUTS = [(text,) for text in TEXTS]


@pytest.fixture
def opened(load):
    def opened(folder, prompt=None, **how):
        encoder = load(folder, **how)
        head = SentenceHead.of(locate(str(folder), **how), encoder.traits.width)
        return Vectoriser.of(encoder, head, prompt)

    return opened


@pytest.fixture
def dense(encoder_folder, tmp_path):
    return theirs.save_dense(encoder_folder("bert"), tmp_path / "dense")


def same(found, expected):
    assert_allclose(found, expected, atol=2e-5)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("family", ["bert", "roberta", "t5", "llama"])
def test_every_pooling_is_the_librarys(encoder_folder, opened, tmp_path, family, include_prompt):
    folder = theirs.save(
        encoder_folder(family),
        tmp_path,
        MODES,
        include_prompt=include_prompt,
        prompts=PROMPTS,
        default_prompt_name="query",
    )
    texts = [text for text in TEXTS if text or family != "llama"]  # It would pool nothing.
    inputs = [(text,) for text in texts]
    for prompt in (None, "document"):
        model, expected = opened(folder, prompt), theirs.encode(folder, texts, prompt_name=prompt)
        same(model(inputs), expected)
        own = tiny.tokenizer(tiny.FAMILIES[family][0])
        whole = own([PROMPTS[prompt or "query"] + text for text in texts]).input_ids
        assert model.tokenizer.cut == sum(len(ids) > theirs.LONGEST for ids in whole) > 0
        batch = pad([(each.windows[0], 0) for each in model.tokenizer(inputs, "text")], 1)
        states = model.encoder.states(*map(torch.from_numpy, batch[:3]))
        same(model.head(states, torch.from_numpy(batch.pooled("mean"))), expected)


def test_the_steps_after_pooling_are_the_librarys(encoder_folder, opened, tmp_path):
    steps = [
        lambda: modules.Dense(tiny.WIDTH, 20, False, torch.nn.GELU(), use_residual=True),
        modules.Dropout,
        modules.Normalize,
        lambda: modules.LayerNorm(20),
        lambda: modules.Dense(20, 20, activation_function=None, use_residual=True),
    ]
    folder = theirs.save(encoder_folder("roberta"), tmp_path, steps=steps, truncate_dim=9)
    edit(folder / "sentence_bert_config.json", do_lower_case=True, max_seq_length=12)
    model = opened(folder)
    same(model(INPUTS), theirs.encode(folder))
    assert model.head.width == 9


@pytest.mark.parametrize("poolings", [("first", "root"), ("weighted", "max")])
def test_a_trained_head_loads_in_the_library(dense, load, opened, tmp_path, poolings):
    steps = (Dense(inputs=64, outputs=10, activation="Identity"), LayerNorm(width=10), Normalize())
    design = SentenceDesign(
        width=tiny.WIDTH,
        poolings=poolings,
        steps=steps,
        prompts=PROMPTS,
        default_prompt="document",
        pools_prompt=False,
        cuts=True,
        longest=16,
    )
    encoder, head, folder = load(dense), tiny.unsettled(SentenceHead(design)), tmp_path / "new"
    head(torch.randn(2, 3, tiny.WIDTH), torch.ones(2, 3))[:, 0].sum().backward()
    assert all(weight.grad.any() for weight in head.parameters())
    encoder.save(folder)
    head.save(folder)
    expected = Vectoriser.of(encoder, head)(INPUTS)
    same(theirs.encode(folder), expected)
    same(opened(folder)(INPUTS), expected)
    assert opened(folder).head.design == design


def test_the_head_survives_saving_continuing_and_copying(dense, load, opened, tmp_path):
    load(dense).save(tmp_path / "saved")
    model = LanguageModel.load(locate(str(tmp_path / "saved")), Loading(device=torch.device("cpu")))
    model.pieces()
    model.save(tmp_path / "continued")
    (copy,) = regraft.download(str(tmp_path / "continued"), out=tmp_path / "copies").values()
    expected = theirs.encode(dense, prompt_name="query")
    same(theirs.encode(copy, prompt_name="query"), expected)
    same(opened(copy, "query")(INPUTS), expected)


def test_a_cut_loses_the_dense_layers_and_a_prefix_becomes_the_default(
    dense, load, opened, tmp_path
):
    load(dense, prefix="please ").cut(2).save(tmp_path / "cut")
    model = opened(tmp_path / "cut")
    assert (model.head.design.steps, model.head.design.prompt()) == ((Normalize(),), "please ")
    same(model(INPUTS), theirs.encode(tmp_path / "cut"))


def test_an_encoder_of_our_own_keeps_its_head_and_its_windows(
    encoder_folder, load, opened, tmp_path
):
    encoder = load(encoder_folder("bilstm"))
    design = SentenceDesign(width=32, poolings=("max",), steps=(Dense(inputs=32, outputs=5),))
    encoder.save(tmp_path / "first")
    (head := SentenceHead(design)).save(tmp_path / "first")
    load(tmp_path / "first").save(tmp_path / "second")
    inputs = [*INPUTS, ("box " * 200,)]
    same(opened(tmp_path / "second")(inputs), Vectoriser.of(encoder, head)(inputs))
    load(tmp_path / "first").cut(1).save(tmp_path / "cut")
    assert opened(tmp_path / "cut").head.design == design.unweighted()


def test_prompts_that_only_the_card_gives_are_there_when_asked_for(encoder_folder, tmp_path):
    folder = theirs.save(encoder_folder("bert"), tmp_path / "e5-small-v2")
    design = SentenceHead.of(locate(str(folder)), tiny.WIDTH).design
    assert list(map(design.prompt, [None, "query", "document"])) == ["", "query: ", "passage: "]
    with pytest.raises(InputError, match="Did you mean 'query'"):
        design.prompt("qeury")


def test_pickled_dense_weights_need_consent(dense, opened):
    expected, weights = opened(dense)(INPUTS), dense / "2_Dense" / "model.safetensors"
    torch.save(safetensors.torch.load(weights.read_bytes()), weights.with_name("pytorch_model.bin"))
    weights.unlink()
    with pytest.raises(InputError, match="--allow-pickle"):
        opened(dense)
    same(opened(dense, allow_pickle=True)(INPUTS), expected)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("modules.json", "normalize.Normalize", "cnn.CNN", "the module CNN.*--pooling"),
        ("modules.json", "2_Dense", "../2_Dense", "in the folder"),
        ("modules.json", "[", "", "damaged"),
        ("1_Pooling/config.json", '"cls"', '"median"', "damaged"),
        ("2_Dense/config.json", "torch.nn.modules.activation", "mine", "the activation mine.Tanh"),
        ("2_Dense/config.json", "12", "13", "cannot be loaded"),
        ("sentence_bert_config.json", '"text"', '"message"', "a chat template"),
    ],
)
def test_what_cannot_be_followed_is_refused(dense, load, file, old, new, message):
    (dense / file).write_text((dense / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        SentenceHead.of(locate(str(dense)), tiny.WIDTH)
    load(dense).save(dense.with_name("still-an-encoder"))
