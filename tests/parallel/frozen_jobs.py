"""Frozen jobs that are run twice, by one process and by three, for `test_frozen.py` to compare."""

import io
import os
import sys
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from unittest import mock

import numpy as np
import tiny
import torch
from evolving.minute import MINUTE, unlucky_transformer

import regraft
from regraft.core import world
from regraft.evolving.evolution import Evolution
from regraft.jobs import embed
from regraft.probing import candidates, features, lineup, probers, race
from regraft.reporting import page
from regraft.runtime import predictor
from regraft.tuning import probes

TEXTS = [row["text"] for row in tiny.rows("class", 70, seed=1)]
TEXTS[3], TEXTS[40] = "", " ".join(TEXTS[:30])
SMALL = {
    (features, "SHARD_BATCHES"): 0.25,
    (race, "FIRST_EXAMPLES"): range(40, 41),
    (predictor, "LARGEST_CHUNK"): 8,
    (embed, "CHUNK_VECTORS"): 32,
    (probes, "MOST_EPOCHS"): 2,
    (candidates, "REQUESTS"): 1,
    (page, "write_report"): lambda *_: None,
    (torch.cpu, "get_capabilities"): dict,
}


class Jobs:
    """`given` has the files and models, and `out` gets what is written."""

    def __init__(self, given, out):
        self.given, self.out = given, out

    def run_all(self):
        """What each job gave in each process, by rank."""
        found = {}
        with ExitStack() as stack:
            for (module, name), value in SMALL.items():
                stack.enter_context(mock.patch.object(module, name, value, create=True))
            stack.enter_context(self.cache("shared"))
            for name in vars(Jobs):
                if name.startswith("job_"):
                    found[name.removeprefix("job_")] = world.from_each(getattr(self, name)())
        return found

    def cache(self, name, **more):
        return mock.patch.dict(os.environ, REGRAFT_CACHE=str(self.out / f"cache-{name}"), **more)

    def probe(self, name, data, **how):
        """Its results, and how many linear probes this process fitted."""
        how = {"encoder": self.given["bert"], "pick": "encoder", "quiet": True} | how
        with (
            mock.patch.object(probers, "fit_candidate", wraps=probers.fit_candidate) as fits,
            mock.patch.object(race, "dev_answers", wraps=race.dev_answers) as in_rounds,
        ):
            results = regraft.probe(data, out=self.out / name, **how).results
        return results, fits.call_count + in_rounds.call_count

    def job_classes(self):
        return self.probe("classes", tiny.rows("class", 90), refit=True)

    def job_unequal_caches(self):
        """The first two share a cache that has a third of the texts. The last has another."""
        rows, rank, node = tiny.rows("class", 90, seed=2), world.rank(), world.rank() // 2
        with self.cache(f"node-{node}"):
            if world.size() > 1 and rank != 1:
                with world.alone():
                    self.probe(f"warm-{node}", rows[15 * node :][:30], layers=[1, 2])
            world.meet()
            first = self.probe("unequal", rows, layers=[1, 2])[0]
            with world.alone():
                return first, self.probe(f"after-{rank}", rows, layers=[1, 2])[0]

    def job_small_cache(self):
        limit = {"REGRAFT_CACHE_LIMIT": "25kB"} if world.rank() == world.size() - 1 else {}
        with self.cache(f"own-{world.rank()}", **limit):
            return self.probe("small", tiny.rows("class", 90, seed=3))

    def job_diagnoses(self):
        train, dev, test = (tiny.rows("tags", 30, seed) for seed in range(3))
        how = {"encoder": self.given["gpt2"], "layers": [1, 2], "sample": 100}
        return self.probe("tags", train, dev=dev, test=test, control=True, perplexity=True, **how)

    def job_trained_probes(self):
        train, dev, test = (tiny.rows("class", 40, seed) for seed in range(3))
        return self.probe("mlp", train, dev=dev, test=test, probe="mlp", layers="1,3,mix")

    def job_race(self):
        train, dev, test = (tiny.rows("class", count, count) for count in (160, 60, 20))
        how = {"encoder": [self.given["gpt2"], self.given["bert"]], "budget": "1h"}
        with self.cache("race"):
            return self.probe("race", train, dev=dev, test=test, **how)

    def job_retrieval(self):
        return self.probe("retrieval", self.given["beir"], encoder=self.given["sentences"])

    def job_one_encoder_fails(self):
        encoders, found = [self.given["gpt2"], self.given["bert"]], []
        for module, name in ((lineup, "locate"), (features, "pooled_layers")):
            with self.cache(name), _failing_for_gpt2(module, name):
                found.append(self.probe(name, tiny.rows("class", 90), encoder=encoders, layers=1))
        return found

    def job_embed(self):
        name, how = self.given["sentences"], {"quiet": True}
        written = regraft.embed(name, TEXTS, out=self.out / "texts.npy", **how)
        words = regraft.embed(name, TEXTS, out=self.out / "words.npy", words=True, **how)
        return written, words, regraft.embed(name, TEXTS[:1], **how)

    def job_predict(self):
        classes, tags, search = (self.out / name for name in ("classes", "tags", "retrieval"))
        calls = [
            regraft.predict(classes, TEXTS),
            regraft.predict(classes, TEXTS[:1]),
            regraft.predict(tags, TEXTS),
            regraft.predict(self.out / "mlp", TEXTS),
            regraft.predict(search, TEXTS[:2], documents=TEXTS[4:30]),
        ]
        return [[each.to_dict() for each in call] for call in calls]

    def job_table(self):
        rows = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]
        table = regraft.predict(self.out / "classes", rows, out=self.out / "table.jsonl")
        return table.read_text(encoding="utf-8")

    def job_lazy(self):
        """How many texts have been read once the first answer is there."""
        texts = iter(TEXTS * 100)
        next(regraft.predict(self.out / "classes", texts))
        return 100 * len(TEXTS) - len(list(texts))

    def job_warning(self):
        with redirect_stderr(io.StringIO()) as said:
            rows = [{"text": text, "label": "LABEL_0"} for text in (*TEXTS[:2], TEXTS[40] * 9)]
            regraft.evaluate(self.given["classifier"], rows)
        return said.getvalue()

    def job_pipe(self):
        with mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"the parcel\n"))):
            try:
                return len(list(regraft.predict(self.out / "classes", "-")))
            except regraft.InputError as error:
                return str(error)

    def job_evaluate(self):
        given, out, lines = self.given, self.out, [each for each in TEXTS[:12] if each]
        calls = {
            "classes": (out / "classes", tiny.rows("class", 50, 5), {"against": out / "mlp"}),
            "two examples": (out / "classes", tiny.rows("class", 2, 5), {}),
            "tags": (out / "tags", tiny.rows("tags", 20, 5), {}),
            "own documents": (out / "retrieval", given["beir"], {}),
            "retrieval": (given["sentences"], given["two queries"], {}),
            "similarity": (given["sentences"], given["pairs"], {"kind": "similarity"}),
            "one document": (given["causal"], [" ".join(lines)], {}),
            "lambada": (given["causal"], lines[:2], {"metric": "lambada"}),
            "masked": (given["masked"], lines, {}),
            "bleu": (given["writer"], given["parallel"], {"limit": 4}),
            "questions": (given["pupil"], given["suite"], {}),
        }
        return {
            name: regraft.evaluate(model, data, quiet=True, **how).to_dict()
            for name, (model, data, how) in calls.items()
        }

    def job_search(self):
        """Where there are several processes, the first has already bred two children alone."""
        how = {"data": self.given["parallel"], "out": self.out / "search", "quiet": True, **MINUTE}
        with unlucky_transformer():
            if world.size() > 1:
                world.on_first(lambda: _stopped(how))
            return regraft.search(**how).results


def _stopped(how):
    add = Evolution._add

    def stopping(evolution, child, genome):
        if child.number == 3:
            raise KeyboardInterrupt
        add(evolution, child, genome)

    with mock.patch.object(Evolution, "_add", stopping):
        try:
            regraft.search(**how)
        except KeyboardInterrupt:
            assert len(list(Path(f"{how['out']}.unfinished").rglob("child-*"))) == 3


@contextmanager
def _failing_for_gpt2(module, name):
    """In the last process alone."""
    real, last = getattr(module, name), world.rank() == world.size() - 1

    def failing(first, *rest, **more):
        if last and "gpt2" in Path(getattr(first, "name", first)).name:
            raise MemoryError("no room here")
        return real(first, *rest, **more)

    with mock.patch.object(module, name, failing):
        yield


def assert_alike(ours, theirs):
    """Numbers may differ as a batch's other texts make them differ."""
    if isinstance(ours, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(ours, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    elif isinstance(ours, float | np.ndarray):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
    else:
        assert ours == theirs
