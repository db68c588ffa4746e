"""What an arm asks of `pretrain`, with its files found and its text sampled."""

import json
from dataclasses import dataclass

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.files import write_text
from regraft.studies.inputs import Inputs
from regraft.studies.store import Store, digest_of
from regraft.studies.study_file import Sampling, Setup, Table
from regraft.studies.texts import READING, count_words, text_of, write_sample

LABELS = "labels"
_TEXTS = ("data", "dev", "test")


@dataclass(frozen=True)
class Course:
    """All that decides a pretraining but its seed and, where that is evened out, its length."""

    arguments: Table
    digest: str
    words: int | None
    sources: list[str]
    """The text and the labelled data that it learns from, before any sampling."""


class Courses:
    def __init__(self, inputs: Inputs, store: Store) -> None:
        self.inputs, self.store = inputs, store
        self._counted: dict[str, int] = {}

    def of(self, setup: Setup, start: tuple[str, object] | None) -> Course:
        """`start` is the name and the identity of an encoder to continue."""
        # Every arm runs its whole length, or it would not be the same for all.
        arguments: Table = {"patience": 0, **(setup.pretrain or {})}
        arguments.pop("steps", None)
        for name, value in arguments.items():
            if name in _TEXTS:
                arguments[name] = self.inputs.paths(value)
            elif name in ("recipe", "architecture", "genome", "objective"):
                arguments[name] = self._files_found(value)
        labels = arguments.pop(LABELS, None)
        if labels is not None:
            labels = self._with_paths(labels)
        sources = [*arguments.get("data", ()), *([labels["data"]] if labels else [])]
        identity = [self.inputs.stamped(each) for each in (arguments, labels)]
        if labels is not None:
            arguments["objective"] = self._beside(arguments.get("objective"), labels)
        words = None
        if setup.text:
            words = self._sample(arguments, setup.text)
            identity.append([words, setup.text.context])
        if start:
            arguments["from_"] = start[0]
        return Course(arguments, digest_of(identity, start and start[1]), words, sources)

    def _files_found(self, value: object) -> object:
        if isinstance(value, dict):
            return {self.inputs.if_file(name): weight for name, weight in value.items()}
        if isinstance(value, list):
            return list(map(self.inputs.if_file, value))
        return self.inputs.if_file(value)

    def _with_paths(self, labels: object) -> Table:
        if not isinstance(labels, dict) or "data" not in labels:
            raise InputError(
                'pretrain.labels is a task, such as { data = "x.conllu", task = "pos" }.'
            )
        return labels | {
            name: self.inputs.paths(labels[name])[0] for name in _TEXTS if name in labels
        }

    def _beside(self, objective: object, labels: Table) -> object:
        """`pretrain` takes a task that needs flags as a suite's file."""
        entry = {"name": labels.get("task", LABELS), **labels}
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
        path = self.store.place("inputs", str(entry["name"]), digest_of(entry), ".toml")
        path.parent.mkdir(exist_ok=True)
        write_text(path, "\n".join(["[[tasks]]", *lines, ""]))
        if isinstance(objective, dict):
            return objective | {str(path): 1}
        others = [objective] if isinstance(objective, str) else objective or []
        return [*others, str(path)]  # type: ignore[misc]

    def _sample(self, arguments: Table, sampling: Sampling) -> int:
        """Puts the sample in the place of the text, and gives its size."""
        if "data" not in arguments:
            raise InputError("[text] samples pretrain.data, which is not given.")
        how = {name: arguments[name] for name in (*READING, *_TEXTS) if name in arguments}
        whole = sampling.words
        if not isinstance(whole, int):
            whole = self._words(how | {"data": self.inputs.paths(whole or how["data"])})
        words = max(1, round(whole * sampling.times))
        digest = digest_of(self.inputs.stamped(how), words, sampling.context)
        path = self.store.place("inputs", f"{words}-words", digest, ".jsonl")
        if not path.is_file():
            with progress.step(f"sampling {words:,} words"):
                write_sample(path, text_of(how["data"], how), words, context=sampling.context)
        for name in READING:
            arguments.pop(name, None)
        arguments["data"] = [str(path)]
        return words

    def _words(self, how: Table) -> int:
        if (key := json.dumps(how, sort_keys=True)) not in self._counted:
            self._counted[key] = count_words(text_of(how["data"], how))
        return self._counted[key]
