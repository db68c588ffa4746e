"""Made-up corpora in the official layouts of GLUE, SuperGLUE and SentEval."""

import json
import random

from tiny import TOPICS, sentence

NAMES = list(TOPICS)
NLI = ["entailment", "neutral", "contradiction"]
RTE = ["entailment", "not_entailment"]
SIZES = {"train": 48, "dev": 24, "test": 7}


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _tsv(path, header, rows):
    write(path, ["\t".join(map(str, row)) for row in ([header] if header else []) + rows])


def _drawn(seed, count, classes):
    """Number, class and two texts. A fifth of the texts mislead, and some open a quote."""
    chance = random.Random(str(seed))
    for number in range(count):
        label = number % classes if number % 7 else 0
        topic = NAMES[label if chance.random() < 0.8 else chance.randrange(classes)]
        first = '"' * (number % 5 == 0) + sentence(chance, topic)
        yield number, label, first, sentence(chance, topic)


def glue(root):
    for split, size in SIZES.items():
        hidden = split == "test"

        def table(name, header, row, classes=2, file=split, size=size, hidden=hidden):
            rows = [row(*each) for each in _drawn((name, file), size, classes)]
            cut = slice(-1 if hidden else None)
            _tsv(root / name / f"{file}.tsv", header[cut], [each[cut] for each in rows])

        for name in ("CoLA", "SST-2") * hidden:
            table(name, ["index", "sentence", ""], lambda n, y, a, b: [n, a, y])
        if not hidden:
            table("CoLA", [], lambda n, y, a, b: ["gj04", y, "" if y else "*", a])
            table("SST-2", ["sentence", "label"], lambda n, y, a, b: [a, y])
        header = ["index" if hidden else "Quality", "#1 ID", "#2 ID", "#1 String", "#2 String"]
        rows = _drawn(("MRPC", split), size, 2)
        rows = [[n if hidden else y, 2 * n, 2 * n + 1, a, b] for n, y, a, b in rows]
        _tsv(root / "MRPC" / f"{split}.tsv", header, rows)
        pair = ["sentence1", "sentence2"]
        table(
            "STS-B",
            ["index", "genre", *pair, "score"],
            lambda n, y, a, b: [n, "news", a, b, 2 * y + n % 3 / 2],
            3,
        )
        questions = ["id", "question1", "question2", "is_duplicate"]
        table("QQP", questions, lambda n, y, a, b: [n, a, b, y])
        for file in [split] if split == "train" else [f"{split}_matched", f"{split}_mismatched"]:
            header = ["index", "genre", "sentence1_parse", *pair, "gold_label"]
            table("MNLI", header, lambda n, y, a, b: [n, "slate", f"({a})", a, b, NLI[y]], 3, file)
        for name, texts in (("QNLI", ["question", "sentence"]), ("RTE", pair)):
            table(name, ["index", *texts, "label"], lambda n, y, a, b: [n, a, b, RTE[y]])
        table("WNLI", ["index", *pair, "label"], lambda n, y, a, b: [n, a, b, y])
    drawn = list(_drawn("AX", 24, 3))
    kinds = ["Lexical Semantics", "Predicate-Argument Structure", "Logic", "Knowledge", "Domain"]
    rows = [["", "", "Negation" * (n % 2), "", "News", a, b, NLI[y]] for n, y, a, b in drawn]
    _tsv(root / "diagnostic/diagnostic-full.tsv", [*kinds, "Premise", "Hypothesis", "Label"], rows)
    rows = [[n, a, b] for n, _, a, b in drawn]
    _tsv(root / "diagnostic/diagnostic.tsv", ["index", "sentence1", "sentence2"], rows)
    return root


def _multirc(n, y, a, b):
    def answers(first):
        drawn = _drawn((a, first), 3, 2)
        return [{"idx": first + at, "text": text, "label": y} for at, y, text, _ in drawn]

    questions = [{"idx": 2 * n + k, "question": f"{b} {k}?"} for k in range(2)]
    asked = [each | {"answers": answers(3 * each["idx"])} for each in questions]
    return {"passage": {"text": a, "questions": asked}}


def _record(n, y, a, b):
    entities = [{"start": 0, "end": 7}, {"start": 13, "end": 16}]
    right = {**entities[y], "text": ["New York", "York"][y]}
    return {
        "passage": {"text": f"New York and York {a}", "entities": entities},
        "qas": [{"idx": 100 + n, "query": f"@placeholder {b}", "answers": [right]}],
    }


def _wic(n, y, a, b):
    offsets = {"start1": 0, "end1": 4, "start2": 4, "end2": 8}
    texts = {"sentence1": f"card {a}", "sentence2": f"the card {b}"}
    return {"word": "card", **texts, **offsets, "label": bool(y)}


def _wsc(n, y, a, b):
    target = {"span1_index": 0, "span1_text": "Ann", "span2_index": 2, "span2_text": "she"}
    return {"text": f"Ann said she {a}", "target": target, "label": bool(y)}


def _entailment(labels):
    return lambda n, y, a, b: {"premise": a, "hypothesis": b, "label": labels[y]}


def _copa(n, y, a, b):
    return {"premise": a, "choice1": b, "choice2": f"not {b}", "question": "cause", "label": y}


def _unlabelled(value):
    if isinstance(value, list):
        return list(map(_unlabelled, value))
    if not isinstance(value, dict):
        return value
    secret = ("label", "answers") if "query" in value else ("label",)
    return {key: _unlabelled(each) for key, each in value.items() if key not in secret}


def superglue(root):
    makers = {
        "BoolQ": lambda n, y, a, b: {"question": a, "passage": b, "label": bool(y)},
        "CB": _entailment(NLI),
        "COPA": _copa,
        "MultiRC": _multirc,
        "ReCoRD": _record,
        "RTE": _entailment(RTE),
        "WiC": _wic,
        "WSC": _wsc,
    }
    for name, make in makers.items():
        for split, size in SIZES.items():
            drawn = _drawn((name, split), size // (1 + (name == "MultiRC")), 2 + (name == "CB"))
            records = [make(*each) | {"idx": each[0]} for each in drawn]
            records = _unlabelled(records) if split == "test" else records
            write(root / name / f"{split.replace('dev', 'val')}.jsonl", map(json.dumps, records))
    broad, gender = [], []
    kinds = ["lexical-semantics", "predicate-argument-structure", "logic", "knowledge"]
    for n, y, a, b in _drawn("AX", 24, 2):
        texts = {"sentence1": a, "sentence2": b}
        broad.append({"idx": str(n), "label": RTE[y], **texts, kinds[n // 6]: "Some"})
        texts = {"premise": a, "hypothesis": b}
        gender.append({"idx": n, "label": RTE[n // 2 % 2], "pair_id": 50 + n // 2, **texts})
    write(root / "AX-b/AX-b.jsonl", map(json.dumps, broad))
    write(root / "AX-g/AX-g.jsonl", map(json.dumps, gender))
    return root


def senteval(root):
    """Those of its tasks whose layout is not also that of the public copies."""
    tasks = root / "downstream"
    for name, label in (("neg", 0), ("pos", 1)):
        texts = [a for _, y, a, _ in _drawn("MR", 60, 2) if y == label]
        write(tasks / f"MR/rt-polarity.{name}", texts)
    for split, size in SIZES.items():
        drawn = list(_drawn(split, size, 2))
        _tsv(tasks / f"SST/binary/sentiment-{split}", [], [[a, y] for _, y, a, _ in drawn])
        rows = [["news", "MSRvid", "2012", n, y + n % 4, a, b] for n, y, a, b in drawn]
        rows[3] += ["source", "source"]
        _tsv(tasks / f"STS/STSBenchmark/sts-{split}.csv", [], rows)
    rows = [
        [split, "OC"[y], *["a note"] * (n % 3), a]
        for split, size in zip(["tr", "va", "te"], SIZES.values(), strict=True)
        for n, y, a, _ in _drawn(split, size, 2)
    ]
    _tsv(root / "probing/odd_man_out.txt", [], rows)
    drawn = list(_drawn("SciFact", 90, 3))
    write(
        root / "scifact/corpus.jsonl",
        (json.dumps({"_id": f"d{n}", "text": f"{a} {b}"}) for n, _, a, b in drawn),
    )
    write(
        root / "scifact/queries.jsonl", (json.dumps({"_id": n, "text": b}) for n, _, _, b in drawn)
    )
    for split, numbers in (("train", range(40)), ("test", range(40, 70))):
        rows = [[n, f"d{n}", 1] for n in numbers]
        _tsv(root / f"scifact/qrels/{split}.tsv", ["query-id", "corpus-id", "score"], rows)
    return root
