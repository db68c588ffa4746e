"""Tiny models made and run by sentence-transformers itself."""

import warnings

import tiny
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

TEXTS = [
    "My parcel is late again",
    "ok",
    "",
    "query: where is the REFUND?",
    "the driver left the box at a wrong address and " * 6,
    "  cafe\u0301 \u6e2f ",
    "ok",
]
PROMPTS = {"query": "query: ", "document": "the invoice"}
LONGEST = 24


def save(encoder, folder, pooling="mean", *, steps=(), include_prompt=True, **settings):
    """`steps` are functions that each make a module."""
    torch.manual_seed(0)
    parts = [
        modules.Transformer(str(encoder), max_seq_length=LONGEST),
        modules.Pooling(tiny.WIDTH, pooling, include_prompt=include_prompt),
        *(tiny.unsettled(step()) for step in steps),
    ]
    model = SentenceTransformer(modules=parts, device="cpu", **settings)
    model.save(str(folder), create_model_card=False)
    return folder


def save_dense(encoder, folder):
    steps = [lambda: modules.Dense(tiny.WIDTH, 12), modules.Normalize]
    return save(encoder, folder, "cls", steps=steps, prompts=PROMPTS)


def encode(folder, texts=TEXTS, **how):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return SentenceTransformer(str(folder), device="cpu").encode(texts, **how)
