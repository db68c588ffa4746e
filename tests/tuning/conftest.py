from functools import cache
from pathlib import Path

import pytest
import tiny

import regraft
from regraft.encoders.sources import locate
from regraft.objectives.inputs import EncodedInputs
from regraft.probing.fitting import Problem
from regraft.runtime.manifest import Design
from regraft.tasks.loading import load_task
from regraft.tasks.splits import Corpus, make_splits
from regraft.tuning.language import Syllabus
from regraft.tuning.learner import Learner
from regraft.tuning.plan import STRATEGIES, Asked, TuningPlan


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """From a recipe to the folder of a very short run of it."""
    texts = [f"{row['text'].capitalize()}." for row in tiny.rows("class", 200, seed=9)]
    sizes = {"layers": 2, "width": tiny.WIDTH, "heads": 2, "window": 32, "vocabulary": 300}

    @cache
    def run(recipe):
        data, reading = texts, {}
        if recipe in ("transformer", "evolved-transformer", "cove"):
            data = [{"en": text, "xx": text[::-1]} for text in texts]
            reading = {"text": ["en", "xx"]}
        out = tmp_path_factory.mktemp("pretrained") / recipe
        options = {"steps": 2, "batch_size": 4, "quiet": True, **sizes, **reading}
        return regraft.pretrain(recipe, data=data, out=out, **options).folder

    return run


@pytest.fixture
def learner(load, encoder_folder):
    """`family` may be an encoder's folder. It models language only if it is asked to."""

    def make(strategy, family="bert", kind="class", pooling="mean", rows=None, cut=None, **asked):
        folder = family if isinstance(family, Path) else encoder_folder(family)
        corpus, whole = Corpus(load_task(rows or tiny.rows(kind, 32))), load(folder)
        depth = cut or whole.traits.depth
        encoder, syllabus = whole.cut(depth), None
        if asked.get("lm_epochs") or asked.get("auxiliary"):
            syllabus = Syllabus.of(encoder, locate(str(folder)), cut=bool(cut))
        plan = TuningPlan(
            strategies=[],
            seeds=[],
            layers=None,
            steps=None,
            budget=None,
            precision="auto",
            tensorboard=False,
            asked=Asked(**{"lm_epochs": 0} | asked),
        )
        design = Design(
            pooling=pooling,
            layout={"pair": "apart", "spans": "words"}.get(kind, "text"),
            mix=strategy == "frozen",
            head=STRATEGIES[strategy].head(corpus.task.kind),
            width=encoder.traits.width,
            outputs=corpus.gold.known,
        )
        return Learner(
            problem=Problem(corpus, make_splits(corpus, 0)),
            load=lambda: load(folder).cut(depth),
            design=design,
            settings=plan.settings(strategy, kind=corpus.task.kind, rows=32, width=32, depth=depth),
            inputs=EncodedInputs(design.feeder(encoder.tokenizer), corpus.inputs),
            syllabus=syllabus,
        )

    return make
