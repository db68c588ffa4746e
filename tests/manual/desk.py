"""Small stand-ins for the files, runs and published models that the manual names."""

import copy
import csv
import gzip
import shutil
import zipfile

import asked_samples
import jsonl
import matching_samples
import numpy as np
import suite_samples
import tiny
import tiny_text
import torch
import transformers
import tree_samples
from manual.pages import ROOT, blocks

MODELS = {  # A part of the name, the family and its head. Any other is a BERT.
    "gpt2": ("gpt2", "CausalLM"),
    "t5": ("t5", "Seq2SeqLM"),
    "roberta": ("roberta", "MaskedLM"),
    "": ("bert", "MaskedLM"),
}
RUNS = {  # Those that a page takes as given.
    "runs/tickets": "probe tickets.csv -e NAME --pick encoder",
    "runs/tickets-2": "tune tickets.csv -e NAME --pick tuned",
    "runs/glue-2": "probe glue --data corpora -e NAME --task rte",
    "runs/adapted": "pretrain --from distilroberta-base --data notes/",
    "runs/ctrl": "pretrain ctrl --data genres.csv --code genre",
    "runs/translator": "pretrain transformer --data train.en train.de",
}


def save_model(name, folder):
    family, head = next(kind for part, kind in MODELS.items() if part in name)
    sort, settings = tiny.FAMILIES[family]
    settings = {key: 1 if "layer" in key else value for key, value in settings.items()}
    tokenizer = copy.deepcopy(tiny.tokenizer(sort))
    if head == "MaskedLM":
        tokenizer.add_special_tokens({"mask_token": "<mask>"})
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(family, vocab_size=901, **ids, **settings)
    torch.manual_seed(0)
    getattr(transformers, f"AutoModelFor{head}").from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def lay(desk):
    for write in (_labelled, _text, _corpora, _word_vectors):
        write(desk)
    shutil.copytree(tiny.EXAMPLES, desk / "examples")
    tiny.save_elmo(desk / "elmo")
    tasks = {"topic": "tickets.csv", "relation": "snli/train.jsonl"}
    suite = [f'[[tasks]]\nname = "{name}"\ndata = "{file}"' for name, file in tasks.items()]
    suite_samples.write(desk / "suite.toml", suite)
    study = blocks(ROOT / "docs" / "studies.md", "toml")[0]
    (desk / "masking.toml").write_text(study, encoding="utf-8")


def _table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writeheader()
        writer.writerows(rows)


def _labelled(desk):
    others = "new checked next-month few english test german chinese finnish russian"
    for seed, name in enumerate(["tickets", *others.split()]):
        splits = ["train", "train", "dev", "test"] * 30
        rows = [{**row, "topic": row["label"]} for row in tiny.rows("class", 120, seed)]
        if name in (
            "tickets",
            "next-month",
        ):  # With their own splits, nothing is fitted five times.
            rows = [{**row, "split": split} for row, split in zip(rows, splits, strict=True)]
        _table(desk / f"{name}.csv", rows)
    _table(desk / "other.csv", [{"text": "late again", "label": n % 2} for n in range(8)])
    quiz = asked_samples.choices(60)
    jsonl.write(desk / "quiz.jsonl", quiz)
    two = [each for each in asked_samples.choices(150) if len(each["options"]) == 2]
    columns = ("question", "first", "second", "correct")
    cells = ((each["question"], *each["options"], each["answer"]) for each in two)
    _table(desk / "quiz.csv", [dict(zip(columns, row, strict=True)) for row in cells])
    jsonl.write(desk / "relations.jsonl", asked_samples.marks(60))
    pairs = matching_samples.pairs(60)
    _table(desk / "pairs.csv", pairs)
    asked = [{"question": each["first"], "answer": each["second"]} for each in pairs]
    _table(desk / "faq.csv", asked)
    _table(desk / "questions_and_answers.csv", asked)
    jsonl.write(desk / "pairs.jsonl", asked)
    (desk / "snli").mkdir()
    jsonl.write(desk / "snli" / "train.jsonl", tiny_text.labelled_pairs())
    matching_samples.beir(desk / "scifact")
    parsed = {"words": ["Ada", "left"], "governor": [2, 0], "function": ["nsubj", "root"]}
    jsonl.write(desk / "parsed.jsonl", [parsed] * 12)
    for name in ("treebank", "tags", "corpus"):
        (desk / f"{name}.conllu").write_text(tree_samples.conllu(60), encoding="utf-8")


def _text(desk):
    for name in ("corpus.txt", "notes.txt", "wiki.test.raw"):
        tiny_text.write_corpus(desk / name)
    for name in ("notes", "books"):
        (desk / name).mkdir()
        for seed, split in enumerate(["train", "test"]):
            tiny_text.write_corpus(desk / name / f"{split}.txt", seed=seed)
    tiny_text.write_parallel(desk / "corpus", 6)
    tiny_text.write_parallel(desk, 40)
    lines = [row["text"] for row in tiny.rows("class", 8)]
    for name in ("inbox.txt", "questions.txt", "test.en"):
        suite_samples.write(desk / name, lines)
    suite_samples.write(desk / "test.de", map(tiny_text.translated, lines))
    jsonl.write(desk / "lambada_test.jsonl", [{"text": line} for line in lines])
    genres = enumerate(map(" ".join, tiny_text.documents(40)))
    rows = [{"text": text, "genre": ["fiction", "news"][at % 2]} for at, text in genres]
    _table(desk / "genres.csv", rows)


def _corpora(desk):
    """A suite skips the tasks that it finds no corpus for, so two or three stand for each."""
    corpora = desk / "corpora"
    suite_samples.glue(whole := desk / "whole")
    suite_samples.superglue(whole)
    suite_samples.senteval(whole)
    for name in ("SST-2", "RTE", "CB", "downstream/MR"):
        shutil.copytree(whole / name, corpora / name)
    tiny_text.write_parallel(corpora / "multi30k", 40)
    for folder in (corpora / "ud_ewt", corpora / "gum_dep", desk / "ud_ewt"):
        for file in tree_samples.write_treebank(folder, (40, 15, 15)).iterdir():
            conjoined = file.read_text(encoding="utf-8").replace("obj", "conj", 10)
            opening = "# newdoc\n# global.Entity = eid-etype\n"
            file.write_text(opening + conjoined, encoding="utf-8")
    for name in ("banking77", "goemotions"):
        _table(desk / "DATA" / "sentences" / name / "train.csv", tiny.rows("class", 60))
    _table(desk / "DATA" / "sentences" / "stsb" / "train.csv", matching_samples.pairs(60))


def _word_vectors(desk):
    text = tiny.save_vectors(desk / "vectors.txt")
    with zipfile.ZipFile(desk / "glove.840B.300d.zip", "w") as archive:
        archive.write(text, "glove.840B.300d.txt")
    rows = [line.split() for line in text.read_text(encoding="utf-8").splitlines()]
    entries = [f"{word} ".encode() + np.array(row, "<f4").tobytes() for word, *row in rows]
    binary = f"{len(rows)} {tiny.WIDTH}\n".encode() + b"\n".join(entries)
    (desk / "GoogleNews-vectors-negative300.bin.gz").write_bytes(gzip.compress(binary))
