"""The classic systems. A variant is its parent with a few fields changed."""

from typing import Any

from regraft.recipes.recipe import Fields, System


def _sizes(common: Fields, **shapes: tuple[Any, ...]) -> dict[str, Fields]:
    """Each shape is layers, width and heads, and then any fields of its own."""
    return {
        name.removeprefix("_").replace("_", "."): {
            **common,
            **dict(zip(("layers", "width", "heads"), shape[:3], strict=True)),
            **(shape[3] if shape[3:] else {}),
        }
        for name, shape in shapes.items()
    }


def _paper(vocabulary: int, window: int, steps: int, batch: int, rate: float) -> dict[str, Any]:
    """`batch` is in positions."""
    names = ("vocabulary", "window", "steps", "batch_positions", "rate")
    return dict(zip(names, (vocabulary, window, steps, batch, rate), strict=True))


_BASE, _LARGE = (12, 768, 12), (24, 1024, 16)
_TRANSLATING = _sizes(
    _paper(37_000, 256, 100_000, 25_000, 7e-4), base=(6, 512, 8), big=(6, 1024, 16)
)
_RECURRENT = {"rate": 6e-3}
_MASKED = {"neighbours": True, "rate": 1e-3}

TRANSFORMER = System(
    summary="The original encoder-decoder, trained on translation",
    fields={
        "architecture": "transformer",
        "objectives": {"translation": 1},
        "tokenizer": "bpe",
        "smoothing": 0.1,
    },
    sizes=_TRANSLATING,
    small={"window": 128},
)
GPT = System(
    summary="Next-word prediction, with character-level BPE",
    fields={"architecture": "gpt", "objectives": {"next-word": 1}, "tokenizer": "bpe"},
    sizes=_sizes(_paper(40_478, 512, 3_000_000, 2**15, 2.5e-4), base=_BASE),
)
GPT2 = GPT.but(
    "GPT with the norm first, and byte-level BPE",
    _sizes(
        _paper(50_257, 1024, 800_000, 2**19, 2.5e-4),
        base=_BASE,
        medium=_LARGE,
        large=(36, 1280, 20),
        xl=(48, 1600, 25),
    ),
    architecture="gpt2",
    tokenizer="byte-bpe",
)
BERT = System(
    summary="Masked words, with next-sentence prediction",
    fields={
        "architecture": "bert",
        "objectives": {"masked": 1, "next-sentence": 1},
        "tokenizer": "wordpiece",
        "maskings": 10,
        "short_rate": 0.1,
    },
    sizes=_sizes(_paper(30_522, 512, 1_000_000, 2**17, 1e-4), base=_BASE, large=_LARGE),
    small=_MASKED,
)
ROBERTA = BERT.but(
    "Fresh masks on packed text, and no sentence task",
    _sizes(_paper(50_265, 512, 500_000, 2**22, 4e-4), base=_BASE, large=_LARGE),
    architecture="roberta",
    objectives={"masked": 1},
    tokenizer="byte-bpe",
    maskings=None,
)
_ELMO = _paper(100_000, 128, 1_000_000, 8192, 1e-3) | {"filters": 2048, "highways": 2}
ELMO = System(
    summary="Character convolutions, under separate forward and backward LSTMs",
    fields={
        "architecture": "split-lstm",
        "objectives": {"both-ways": 1},
        "tokenizer": "spelled",
        "packing": "sentences",
    },
    sizes=_sizes(_ELMO | {"inner": 4096}, original=(2, 512, 1)),
    small=_RECURRENT,
)
_WORDS = {"tokenizer": "words", "lowercase": True}
AUTOENCODER = System(
    summary="An LSTM that rebuilds a sentence from its last state",
    fields={**_WORDS, "architecture": "lstm", "objectives": {"autoencoder": 1}, "pooling": "last"},
    sizes=_sizes(_paper(50_000, 400, 500_000, 2**15, 1e-3) | {"embedding": 512}, imdb=(1, 1024, 1)),
    small={**_RECURRENT, "layers": 1},
)

SYSTEMS: dict[str, System] = {
    "transformer": TRANSFORMER,
    "gpt": GPT,
    "gpt2": GPT2,
    "megatron": GPT2.but(
        "GPT-2 at scale",
        _sizes(
            _paper(51_200, 1024, 300_000, 2**19, 1.5e-4),
            _355m=_LARGE,
            _2_5b=(54, 1920, 20),
            _8_3b=(72, 3072, 32),
        ),
        schedule="cosine",
    ),
    "bert": BERT,
    "roberta": ROBERTA,
    "albert": System(
        summary="Factorised embeddings, shared layers, and sentence order",
        fields={
            **BERT.fields,
            "architecture": "albert",
            "objectives": {"masked": 1, "sentence-order": 1},
            "tokenizer": "unigram",
        },
        sizes=_sizes(
            _paper(30_000, 512, 125_000, 2**21, 5e-4) | {"embedding": 128, "dropout": 0.0},
            base=_BASE,
            large=_LARGE,
            xlarge=(24, 2048, 16),
            xxlarge=(12, 4096, 64),
        ),
        small={**_MASKED, "embedding": 64},
    ),
    "structbert": BERT.but(
        "BERT with shuffled trigrams, and a next, previous or random sentence",
        objectives={"masked": 1, "shuffled-trigrams": 1, "sentence-neighbour": 1},
    ),
    "electra": ROBERTA.but(
        "Replaced-token detection, with a small generator",
        _sizes(
            _paper(30_522, 512, 766_000, 2**17, 2e-4),
            small=(12, 256, 4, {"embedding": 128, "window": 128, "batch_positions": 2**14}),
            base=(*_BASE, {"generator": 1 / 3}),
            large=_LARGE,
        ),
        architecture="electra",
        objectives={"replaced-token": 1},
        tokenizer="wordpiece",
    ),
    "transformer-xl": GPT.but(
        "A memory of earlier segments, and relative positions",
        _sizes(
            _paper(256, 512, 400_000, 11_264, 2.5e-4) | {"tokenizer": "characters"},
            base=(12, 512, 8),
            large=(24, 1024, 8, {"inner": 3072, "window": 768}),
        ),
        architecture="transformer-xl",
        segments=4,
        schedule="cosine",
    ),
    "xlnet": ROBERTA.but(
        "Permutation language modelling, with two streams",
        _sizes(_paper(32_000, 512, 500_000, 2**22, 4e-4), base=_BASE, large=_LARGE),
        architecture="xlnet",
        objectives={"permutation": 1},
        tokenizer="unigram",
    ),
    "xlm": ROBERTA.but(
        "Masked words in several languages, and across translations where there are any",
        _sizes(
            _paper(95_000, 256, 500_000, 2**20, 1e-4),
            xnli=(12, 1024, 8),
            english=(12, 2048, 16, {"vocabulary": 30_145}),
        ),
        architecture="xlm",
        objectives={"masked": 1, "masked-translation": 1},
        tokenizer="bpe",
        language_power=0.5,
    ),
    "ctrl": GPT.but(
        "Next-word prediction after a control code",
        _sizes(_paper(246_534, 256, 800_000, 2**18, 1e-4) | {"inner": 8192}, large=(48, 1280, 16)),
        architecture="ctrl",
        codes=True,
    ),
    "t5": System(
        summary="Span corruption, text to text",
        fields={"architecture": "t5", "objectives": {"span-corruption": 1}, "tokenizer": "unigram"},
        sizes=_sizes(
            _paper(32_128, 512, 1_000_000, 2**20, 1e-3),
            small=(6, 512, 8),
            base=_BASE,
            large=_LARGE,
            _3b=(24, 1024, 32, {"head_width": 128, "inner": 16_384}),
            _11b=(24, 1024, 128, {"head_width": 128, "inner": 65_536}),
        ),
    ),
    "evolved-transformer": TRANSFORMER.but(
        "The encoder and decoder cells that a search found",
        {name: {**fields, "layers": 3} for name, fields in _TRANSLATING.items()},
        architecture="evolved",
    ),
    "elmo": ELMO,
    "elmo-4": System(
        summary="ELMo with four layers",
        fields=ELMO.fields,
        sizes=_sizes(_ELMO | {"inner": 4096}, original=(4, 512, 1)),
        small={**_RECURRENT, "layers": 4},
    ),
    "elmo-transformer": System(
        summary="ELMo with a forward and a backward Transformer",
        fields={**ELMO.fields, "architecture": "split-transformer"},
        sizes=_sizes(_ELMO, original=(6, 512, 8)),
    ),
    "context2vec": System(
        summary="The centre word, from an LSTM on each side",
        fields={
            **ELMO.fields,
            "objectives": {"centre-word": 1},
            "tokenizer": "words",
            "lowercase": True,
        },
        sizes=_sizes(
            _paper(180_000, 128, 600_000, 20_000, 1e-3) | {"embedding": 300}, original=(1, 600, 1)
        ),
        small={**_RECURRENT, "layers": 1},
    ),
    "cove": System(
        summary="A translation model's BiLSTM encoder",
        fields={"architecture": "bilstm", "objectives": {"translation": 1}, "tokenizer": "words"},
        sizes=_sizes(
            _paper(50_000, 128, 200_000, 2048, 1e-3) | {"dropout": 0.2}, original=(2, 300, 1)
        ),
        small={**_RECURRENT, "window": 128},
    ),
    "lstm-lm": System(
        summary="The LSTM language model that ULMFiT and Dai and Le transfer from",
        fields={**GPT.fields, "architecture": "lstm", "tokenizer": "words", "segments": 2},
        sizes=_sizes(_paper(30_000, 70, 300_000, 4480, 1e-3) | {"inner": 1150}, awd=(3, 400, 1)),
        small=_RECURRENT,
    ),
    "autoencoder": AUTOENCODER,
    "skip-thought": AUTOENCODER.but(
        "The sentences before and after, from a sentence's vector",
        _sizes(_paper(20_000, 64, 580_000, 2048, 2e-4) | {"embedding": 620}, uni=(1, 2400, 1)),
        objectives={"skip-thought": 1},
    ),
    "paraphrase": System(
        summary="Word averaging, with a margin over the hardest negative",
        fields={
            **_WORDS,
            "architecture": "average",
            "objectives": {"paraphrase": 1},
            "batch_size": 100,
            "weight_decay": 0,
        },
        sizes=_sizes(
            _paper(100_000, 64, 250_000, 4096, 1e-3) | {"pooled_batches": 40}, paranmt=(1, 300, 1)
        ),
        small={"pooled_batches": 8, "vocabulary": 16384},
    ),
    "infersent": System(
        summary="A max-pooled BiLSTM, trained on entailment",
        fields={
            **_WORDS,
            "architecture": "bilstm",
            "objectives": {"entailment": 1},
            "pooling": "max",
            "products": True,
            "hidden": 512,
            "batch_size": 64,
        },
        sizes=_sizes(
            _paper(100_000, 128, 100_000, 2048, 1e-3) | {"embedding": 300}, original=(1, 2048, 1)
        ),
        small={"layers": 1},
    ),
    "sbert": System(
        summary="A sentence encoder, best made --from a pretrained one",
        fields={"architecture": "bert", "objectives": {"entailment": 1}, "batch_size": 16},
        sizes=_sizes(_paper(30_522, 128, 60_000, 512, 2e-5), base=_BASE, large=_LARGE),
        small={"rate": 5e-4, "batch_size": 64},
    ),
}
