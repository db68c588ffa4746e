"""`generate` and `evaluate`, as they are called."""

import io
import json
import math
import sys

import pytest
import sacrebleu
import tiny_text
import torch

import regraft
from regraft import InputError
from regraft.cli import main
from regraft.metrics.bleu import Bleu

CAUSAL = ("gpt2", "next-word")
CODES = ("news", "verse")
DOCUMENTS = [" ".join(each) for each in tiny_text.documents(24, seed=3)]
LINES = [sentence for each in tiny_text.documents(4, seed=4) for sentence in each]


def write(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def test_three_measures_of_one_loss(saved, theirs, voice):
    texts = ["Żółć, the end.", "It is 港 time", "the the"] * 8
    folder, model = saved(*CAUSAL, kind="byte-bpe"), theirs("CausalLM", *CAUSAL, kind="byte-bpe")
    lexicon, nats, pieces = voice(*CAUSAL, kind="byte-bpe").lexicon, 0, 0
    for own in lexicon.encode(texts[:3]):
        ids = torch.tensor([[lexicon.end, *own]])
        nats, pieces = (
            nats + 8 * len(own) * float(model(ids, labels=ids).loss),
            pieces + 8 * len(own),
        )
    words, size = 8 * 9, len("".join(texts).encode())
    result = regraft.evaluate(folder, texts)
    expected = {
        "perplexity": math.exp(nats / pieces),
        "word_perplexity": math.exp(nats / words),
        "bits_per_byte": nats / size / math.log(2),
    }
    assert result.scores == pytest.approx(expected, rel=1e-4)
    assert result.language.counts == {"pieces": pieces, "words": words, "bytes": size}
    assert all(
        low < result.scores[name] < up for name, (low, up) in result.language.intervals.items()
    )
    assert (result.examples, result.language.sampled_from, result.warnings) == (24, None, [])


def test_a_sample_is_marked_and_seeded(saved, tmp_path, capsys):
    data, folder = write(tmp_path / "notes.txt", DOCUMENTS), saved("lstm", "next-word")
    first, other = (regraft.evaluate(folder, data, limit=5, seed=seed) for seed in (0, 1))
    assert (first.examples, first.language.sampled_from) == (5, 24)
    assert first.interval[0] < first.score < first.interval[1]
    assert first.score != other.score
    assert "memory" in first.language.method
    main(["evaluate", str(folder), str(data), "--limit", "5"])
    assert "On a sample, 5 of 24 documents" in capsys.readouterr().out
    main(["evaluate", str(folder), str(data), "--limit", "5", "--json"])
    assert json.loads(capsys.readouterr().out) == json.loads(json.dumps(first.to_dict()))


def test_of_a_folder_only_the_test_text_is_scored_and_unknown_words_are_owned_up_to(
    saved, tmp_path
):
    write(tmp_path / "train.txt", DOCUMENTS)
    write(tmp_path / "test.txt", ["the Zanzibar the the"])
    result = regraft.evaluate(saved("bert", "masked"), tmp_path)
    assert (result.metric, result.language.counts["words"]) == ("pseudo_perplexity", 4)
    assert "only its test files" in result.warnings[0]
    assert result.warnings[1].startswith("25% of the pieces are unknown")


def test_lambada_wants_the_whole_word_that_greedy_decoding_writes(saved):
    folder = saved(*CAUSAL)
    written = regraft.generate(folder, LINES, length=1)
    right = [each.prompt + each.text for each in written if each.text[1:].isalpha()][:6]
    wrong = [f"{each.rsplit(' ', 1)[0]} Zanzibar" for each in right[:2]]
    result = regraft.evaluate(folder, right + wrong, metric="lambada")
    assert (result.score, result.examples) == (75, 8)
    assert result.interval == pytest.approx((40.93, 92.85), abs=0.01)


def test_each_text_is_read_under_its_own_code_or_language(saved, tmp_path):
    for folder, files in (
        (saved(*CAUSAL, codes=CODES), {code: f"coded/{code}.txt" for code in CODES}),
        (
            saved("xlm", "next-word", context="causal", languages=("en", "de")),
            {language: f"{language}/text{len(language)}.{language}" for language in ("en", "de")},
        ),
    ):
        paths = [write(tmp_path / name, LINES[: 3 + at]) for at, name in enumerate(files.values())]
        parts = [
            regraft.evaluate(folder, path, code=code).language.nats
            for code, path in zip(files, paths, strict=True)
        ]
        assert regraft.evaluate(folder, paths).language.nats == pytest.approx(sum(parts))
        other = regraft.evaluate(folder, paths[1], code=next(iter(files))).language.nats
        assert other != pytest.approx(parts[1])
        assert (
            len({regraft.generate(folder, "the", code=c, length=4).log_probability for c in files})
            == 2
        )


def test_bleu_is_sacrebleus_of_what_generate_writes_for_the_target_language(
    saved, tmp_path, capsys
):
    folder = saved("bilstm", "translation", languages=("en", "de", "fr"), codes=("de", "fr"))
    written = [each.text for each in regraft.generate(folder, LINES, code="fr", beams=2)]
    references = [" ".join([*each.split()[at % 5 :], "fin"]) for at, each in enumerate(written)]
    sides = {"en": LINES, "de": LINES, "fr": references}
    paths = [str(write(tmp_path / f"test.{name}", lines)) for name, lines in sides.items()]
    scorer = sacrebleu.BLEU()
    expected = scorer.corpus_score(written, [references]).score
    main(["evaluate", str(folder), *paths, "--code", "fr", "--beams", "2", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert 0 < result["score"] == round(expected, 2) < 100
    assert result["language"]["method"].endswith(str(scorer.get_signature()))
    with pytest.raises(InputError, match="needs a --code: one of de, fr"):
        regraft.evaluate(folder, paths)
    with pytest.raises(InputError, match="translate en to fr, not de to fr"):
        regraft.evaluate(folder, paths, language=["de", "fr"])
    with pytest.raises(InputError, match="needs parallel text"):
        regraft.evaluate(folder, paths[0], code="fr")


@pytest.mark.parametrize(
    ("language", "tokenizer"), [("de", "13a"), ("zh-CN", "zh"), ("ja", "char")]
)
def test_bleu_splits_words_to_suit_the_language(language, tokenizer):
    written, references = ["船は港を出た, today at 7.", "a b"], ["船は港に着いた, today at 8.", "b"]
    expected = sacrebleu.corpus_bleu(written, [references], tokenize=tokenizer).score
    assert Bleu(written, references, language).score == pytest.approx(expected)


def test_what_generate_prints(saved, capsys, monkeypatch):
    folder = str(saved(*CAUSAL))
    main(["generate", folder, "the\x1b[2J", "--length", "3"])
    found = regraft.generate(folder, "the\x1b[2J", length=3)
    assert capsys.readouterr().out == f"the\\x1b[2J{found.text}\n"
    main(["generate", str(saved("bert", "masked")), "the ___.", "--candidates", "2"])
    best = regraft.generate(saved("bert", "masked"), "the ___.").blanks[0][0]
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], len(lines)) == (f"the {best.text}.", 6)
    assert lines[4].split() == [best.text, f"{best.probability:.4f}"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"the\n\nthe the\r\n")))
    main(["generate", folder, "-", "--length", "3", "--json"])
    prompts = [json.loads(line)["prompt"] for line in capsys.readouterr().out.splitlines()]
    assert prompts == ["the", "", "the the"]


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (("bert", "masked"), {"metric": "perplexity"}, "next piece.*can give pseudo_perplexity"),
        (CAUSAL, {"metric": "pseudo-perplexity"}, "both sides.*can give perplexity, lambada"),
        (CAUSAL, {"metric": "bleu"}, "answers text with text"),
        (CAUSAL, {"metric": "accuracy"}, "is not one of bleu"),
        (CAUSAL, {"stride": 33}, "at most .* 32"),
        (CAUSAL, {"limit": 0}, "--limit is a whole number"),
        (CAUSAL, {"beams": 2}, "--beams is not for --metric perplexity"),
        (CAUSAL, {"label": "x"}, "--label is not for .* a language model"),
        (CAUSAL, {"code": "news"}, "no control codes"),
        (("t5", "span-corruption"), {}, "only writes missing spans"),
        (("electra", "replaced-token"), {}, "learned by replaced-token"),
    ],
)
def test_what_evaluate_refuses(saved, names, options, message):
    with pytest.raises(InputError, match=message):
        regraft.evaluate(saved(*names), DOCUMENTS, **options)


def test_what_generate_refuses(saved, encoder_folder):
    for folder, prompt, options, message in (
        (saved("bert", "masked"), "the end", {}, "has none. Write ___"),
        (saved("bert", "masked"), "the " * 40 + "___", {}, "has 41 pieces"),
        (saved(*CAUSAL, codes=CODES), "the", {}, "needs a --code: one of news, verse"),
        (saved(*CAUSAL, codes=CODES), "the", {"code": "vers"}, "Did you mean 'verse'"),
        (saved(*CAUSAL), ["the", None], {}, "prompt 2 is not"),
        (saved(*CAUSAL), "the", {"length": 0}, "--length"),
        (encoder_folder("bert"), "the ___", {}, "no head that predicts words"),
    ):
        with pytest.raises(InputError, match=message):
            regraft.generate(folder, prompt, **options)


def test_long_prompts_are_not_cut_silently(saved, capsys):
    regraft.generate(saved(*CAUSAL), ["the " * 50, "the"], length=2)
    assert "only the end is read of 1 prompt" in capsys.readouterr().err
    found = regraft.generate(saved("transformer", "translation"), "the " * 50, length=500)
    assert "only the start is read of 1 text" in capsys.readouterr().err
    assert len(found.text.split()) <= tiny_text.WINDOW
