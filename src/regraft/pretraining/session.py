"""One run of pretraining, from the text to the contents of the run folder."""

from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.pretraining import PretrainingResults, coverage
from regraft.core.runs import LOGS, MODEL
from regraft.core.stamps import now, versions
from regraft.core.timing import Stopwatch
from regraft.corpus.pairs import Pairs
from regraft.corpus.running import RunningText
from regraft.corpus.streams import Texts
from regraft.corpus.tokenising import tokenise
from regraft.encoders.devices import seeded
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import ORIGIN, Source
from regraft.models.language import DECODER, PIECES, LanguageModel
from regraft.objectives.text.pairs import require_documents
from regraft.objectives.text.settings import Settings
from regraft.parallel.splits import check_split, check_split_heads
from regraft.pretraining import write_up
from regraft.pretraining.course import Course
from regraft.pretraining.plan import Plan
from regraft.pretraining.pupils import continuing, new_model
from regraft.recipes.recipe import BUILDING
from regraft.training.log import keep_log
from regraft.training.loop import Options
from regraft.tuning.workshop import Workshop

LEAST_SHARE = 0.25  # Of a budget, for the training itself.
FEWEST_PIECES = 100
FEW_PIECES = 50_000
MUCH_UNKNOWN = 0.05
_HEAD_TITLES = {PIECES: "predicting words", DECODER: "writing", "entailment": "these classes"}


@dataclass(frozen=True, kw_only=True)
class Running:
    options: Options
    device: torch.device
    budget: float | None
    """In seconds, from the start of `clock`."""
    clock: Stopwatch
    workshop: Workshop


class Sitting:
    """A run on running text, which keeps what it tells the user for its results."""

    def __init__(self, running: Running) -> None:
        self._running = running
        self._description, self._warnings = list[str](), list[str]()
        self._open = ExitStack()

    def _tidy_after_refusal(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError):
            self._running.workshop.clear()

    def _say(self, *lines: str) -> None:
        self._description += lines
        for line in lines:
            progress.say(line)

    def _warn(self, *warnings: str) -> None:
        self._warnings += warnings
        for warning in warnings:
            progress.warn(warning)


class Session(Sitting):
    """Entering it does all that can refuse the input. `train` and `write` do the rest."""

    def __init__(
        self,
        plan: Plan,
        start: Source | None,
        text: RunningText,
        pairs: Pairs | None,
        running: Running,
    ) -> None:
        """With `pairs`, `text` is their sentences."""
        super().__init__(running)
        self._plan, self._start, self._text, self._pairs = plan, start, text, pairs

    def __enter__(self) -> Self:
        running = self._running
        with ExitStack() as stack, seeded(running.options.seed):
            stack.push(self._tidy_after_refusal)
            pairs, ways = self._pairs, running.options.parallelism.tensor_parallel
            if self._plan.architecture and self._plan.architecture.attends:
                check_split_heads(self._plan.recipe.heads, ways)
            self._warn(*self._plan.warnings)
            self._say(*(pairs or self._text).describe())
            if pairs:
                self._warn(*pairs.warnings)
                self._plan = self._plan.fitted_to_pairs(pairs.kind)
            with running.clock("load"):
                model = self._pupil()
                check_split(model, ways)
            self._identity = ((pairs or self._text).identity, model.lexicon.fingerprint)
            with running.clock("tokenise"):
                bench = running.workshop.bench("text", *self._identity)
                corpus = stack.enter_context(tokenise(self._text, model.lexicon, bench / "pieces"))
            self._dev = corpus.dev
            self._check(corpus.train, corpus.unknown_rate)
            texts = {"train": corpus.train, "dev": corpus.dev, "test": corpus.test}
            with running.clock("load"), progress.step("laying out the objectives"):
                present: Mapping[str, Texts] = {
                    split: each for split, each in texts.items() if each
                }
                self._course = Course(self._plan, model, present, running.options, pairs)
            self._open = stack.pop_all()
        return self

    def __exit__(self, *details: object) -> None:
        del self._course, self._dev
        self._open.close()

    def train(self) -> None:
        course, running, model = self._course, self._running, self._course.model
        identity = (
            *self._identity,
            self._plan.recipe.model_dump(),
            self._plan.digests,
            self._start and model.encoder.fingerprint,
            *running.options.identity,
        )
        if running.budget is not None:
            course.steps = running.workshop.once(
                "budget", *identity, running.budget, count=self._affordable
            )
            self._plan = self._plan.changed(steps=course.steps, epochs=None)
        self._announce()
        self._bench = running.workshop.bench("training", *identity, course.steps)
        with (
            running.clock("evaluate"),
            progress.step("scoring it as it is") if self._start else nullcontext(),
        ):
            self._before = course.results() if self._start else None
        with running.clock("train"):
            self._history = course.train(self._bench, "training")
        if self._history.step < course.steps:
            self._warn(
                f"training stopped after {self._history.step:,} of {course.steps:,} steps, as the "
                "held-out loss no longer fell. More text would help more than more steps."
            )
        with running.clock("evaluate"), progress.step("scoring held-out text"):
            self._after = course.results()

    def write(self, folder: Path, *, name: str, invocation: str) -> PretrainingResults:
        course, plan, start, model = self._course, self._plan, self._start, self._course.model
        tables = write_up.tabulate(
            folder, course, self._after, self._before, write_up.latency_ms(model, self._dev)
        )
        for task in tables.tasks:
            for warning in task.warnings:
                progress.warn(warning)
        taught = {
            "objectives": {entry.name: weight for entry, weight in plan.entries.items()}
            | {name: each.weight for name, each in course.terms.items() if not plan.entries},
            "settings": Settings.model_validate(plan.recipe.model_dump()).model_dump(),
        }
        model.upbringing = model.upbringing.model_copy(update=taught)
        model.save(folder / MODEL)
        if start is None:  # It stems from nothing.
            (folder / MODEL / ORIGIN).unlink(missing_ok=True)
        keep_log(self._bench, folder / LOGS)
        return PretrainingResults(
            command="pretrain",
            invocation=invocation,
            created=now(),
            seed=course.options.seed,
            versions=versions(),
            device=str(self._running.device),
            threads=torch.get_num_threads(),
            name=name,
            recipe=plan.name,
            settings=plan.recipe.model_dump(
                exclude=set(BUILDING if start else ()), exclude_none=True
            ),
            origin=start.origin(model.untrained) if start else None,
            description=self._description,
            warnings=self._warnings,
            parameters=sum(each.numel() for each in model.parameters()),
            training=write_up.course_record(course, self._history),
            **vars(tables),
            seconds=self._running.clock.seconds(),
        )

    def _pupil(self) -> LanguageModel:
        """Also fits the plan to the text, and to a model that is continued."""
        running, start, text = self._running, self._start, self._text
        self._plan = self._plan.fitted_to(parallel=text.is_parallel)
        if self._plan.needs("documents"):
            require_documents(text.documents_by_language)
        if start is None:
            return new_model(self._plan, text, running.device)
        with progress.step(f"loading {start.name}"):
            encoder = load_encoder(start, Loading(device=running.device, seed=running.options.seed))
            model, self._plan = continuing(self._plan, encoder, start, text)
        return model

    def _check(self, train: Texts, unknown_rate: float) -> None:
        if self._plan.entries and train.pieces < FEWEST_PIECES:
            raise InputError(
                f"the text has {train.pieces} pieces to train on, once some is held out. That is "
                "too little to learn from: give thousands of words at the least."
            )
        self._say(f"{train.words:,} words to train on, in {train.pieces:,} pieces.")
        self._warn(*self._text.warnings)
        if self._plan.entries and train.pieces < FEW_PIECES and not self._start:
            self._warn(
                "that is very little text for a new model. With --from, one has a head start."
            )
        if unknown_rate > MUCH_UNKNOWN:
            self._warn(f"{unknown_rate:.0%} of the pieces are unknown to the tokenizer.")

    def _affordable(self) -> int:
        course, running = self._course, self._running
        assert running.budget
        with progress.step("timing a few steps"):
            each = course.seconds_per_step()
        spent = running.clock.seconds()["total"]
        if spent > running.budget * (1 - LEAST_SHARE):
            self._warn(f"getting ready took {spent:.0f} seconds, so the run will pass its budget.")
        fitting = course.steps_within(
            max(running.budget - spent, LEAST_SHARE * running.budget), each
        )
        return min(fitting, course.steps) if self._plan.has_length else fitting

    def _announce(self) -> None:
        course, model = self._course, self._course.model
        self._warn(*dict.fromkeys(note for subject in course.subjects for note in subject.notes))
        if self._start and model.untrained:
            heads = ", ".join(_HEAD_TITLES.get(name, name) for name in model.untrained)
            self._warn(
                f"{self._start.name} came without its head for {heads}. A new one is trained "
                "first, while the encoder holds still."
            )
        size = sum(each.numel() for each in model.parameters())
        self._say(
            f"{size:,} parameters learn {', '.join(course.terms)} in {course.steps:,} steps of "
            f"{course.batch_size:,} examples, which is "
            f"{coverage(course.steps / course.steps_in_epoch)}."
        )
