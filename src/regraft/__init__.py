"""Find the pretrained encoder and layer that suit your labelled text, and get the model."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from regraft.core.version import __version__

if TYPE_CHECKING:
    from regraft.core.errors import InputError
    from regraft.core.questions import Answer
    from regraft.core.runs import Multitasking, Pretraining, Run, Search, Study, open_run
    from regraft.core.studies import StudyCost
    from regraft.encoders.bodies.base import Body
    from regraft.estimators.classifier import Classifier
    from regraft.estimators.embedder import Embedder
    from regraft.generation.result import Generation
    from regraft.jobs.ask import ask
    from regraft.jobs.cache import CacheState, cache
    from regraft.jobs.distil import distil
    from regraft.jobs.download import download
    from regraft.jobs.embed import Embedding, embed
    from regraft.jobs.evaluate import evaluate
    from regraft.jobs.evaluation.result import Evaluation
    from regraft.jobs.export import export
    from regraft.jobs.generate import generate
    from regraft.jobs.inspect import inspect
    from regraft.jobs.load import load
    from regraft.jobs.multitask import multitask
    from regraft.jobs.paraphrase import Paraphrases, paraphrase
    from regraft.jobs.predict import predict
    from regraft.jobs.pretrain import pretrain
    from regraft.jobs.probe import probe
    from regraft.jobs.report import report
    from regraft.jobs.search import search
    from regraft.jobs.tune import tune
    from regraft.objectives.text.base import TextObjective
    from regraft.planning.result import Estimate
    from regraft.runtime.predictor import Prediction, Predictor
    from regraft.shipping.result import Export
    from regraft.studies.study import study
    from regraft.tasks.summary import Inspection

__all__ = [
    "Answer",
    "Body",
    "CacheState",
    "Classifier",
    "Embedder",
    "Embedding",
    "Estimate",
    "Evaluation",
    "Export",
    "Generation",
    "InputError",
    "Inspection",
    "Multitasking",
    "Paraphrases",
    "Prediction",
    "Predictor",
    "Pretraining",
    "Run",
    "Search",
    "Study",
    "StudyCost",
    "TextObjective",
    "__version__",
    "ask",
    "cache",
    "distil",
    "download",
    "embed",
    "evaluate",
    "export",
    "generate",
    "inspect",
    "load",
    "multitask",
    "open_run",
    "paraphrase",
    "predict",
    "pretrain",
    "probe",
    "report",
    "search",
    "study",
    "tune",
]

# Imported on first use, so that only the jobs that need torch pay for it.
_HOMES = {
    "Answer": "core.questions",
    "Body": "encoders.bodies.base",
    "CacheState": "jobs.cache",
    "Classifier": "estimators.classifier",
    "Embedder": "estimators.embedder",
    "Embedding": "jobs.embed",
    "Estimate": "planning.result",
    "Evaluation": "jobs.evaluation.result",
    "Export": "shipping.result",
    "Generation": "generation.result",
    "InputError": "core.errors",
    "Inspection": "tasks.summary",
    "Multitasking": "core.runs",
    "Paraphrases": "jobs.paraphrase",
    "Prediction": "runtime.predictor",
    "Predictor": "runtime.predictor",
    "Pretraining": "core.runs",
    "Run": "core.runs",
    "Search": "core.runs",
    "Study": "core.runs",
    "StudyCost": "core.studies",
    "TextObjective": "objectives.text.base",
    "open_run": "core.runs",
    "study": "studies.study",
}

if not TYPE_CHECKING:
    if find_spec("sklearn") is None:  # `import *` must work; asked for by name, they say why not.
        __all__ = [name for name in __all__ if name not in ("Classifier", "Embedder")]

    def __getattr__(name: str) -> Any:
        if name not in __all__ and name not in _HOMES:
            raise AttributeError(f"module 'regraft' has no attribute {name!r}")
        return getattr(import_module(f"regraft.{_HOMES.get(name, f'jobs.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
