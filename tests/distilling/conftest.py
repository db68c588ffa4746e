from functools import cache
from unittest import mock

import pytest
import tiny
import torch
import transformers

import regraft


def save_with_head(family, head, folder, **settings):
    """A tiny random model under one of transformers' heads, with a tokenizer that has a mask."""
    sort, sizes = tiny.FAMILIES[family]
    config = transformers.AutoConfig.for_model(
        family, vocab_size=901, pad_token_id=1, bos_token_id=0, eos_token_id=2, **sizes | settings
    )
    torch.manual_seed(0)
    tiny.unsettled(getattr(transformers, head).from_config(config)).save_pretrained(folder)
    tiny.tokenizer(sort).save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def with_head(tmp_path_factory):
    def save(family, head, **settings):
        return save_with_head(family, head, tmp_path_factory.mktemp("m") / family, **settings)

    return save


@pytest.fixture(scope="session")
def masked(with_head):
    return with_head("bert", "AutoModelForMaskedLM")


@pytest.fixture(scope="session")
def splits():
    def of(kind):
        sizes = {"data": 80, "dev": 30, "test": 40}
        return {name: tiny.rows(kind, n, seed=n) for name, n in sizes.items()}

    return of


@pytest.fixture(scope="session")
def teacher(encoder_folder, splits, tmp_path_factory):
    """From a kind of task to the run of a probe at the top of a tiny BERT."""

    @cache
    @mock.patch("regraft.reporting.page.write_report")
    def run(kind, _):
        return regraft.probe(
            **splits(kind),
            encoder=encoder_folder("bert"),
            layers="last",
            pick="encoder",
            out=tmp_path_factory.mktemp("teacher") / kind,
            quiet=True,
        )

    return run


@pytest.fixture
def distil(tmp_path, monkeypatch):
    monkeypatch.setattr("regraft.distilling.costs.REQUESTS", 3)
    monkeypatch.setattr("regraft.metrics.bootstrap.DRAWS", 50)
    monkeypatch.chdir(tmp_path)

    def run(teacher, **options):
        usual = {"steps": 4, "batch_size": 16, "quiet": True}
        with mock.patch("regraft.reporting.page.write_report"):  # `regraft.report` draws it.
            return regraft.distil(getattr(teacher, "folder", teacher), **usual | options)

    return run
