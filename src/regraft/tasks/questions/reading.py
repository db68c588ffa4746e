"""One task's files as questions, whether its answers are labels or are written out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from regraft.core.errors import InputError
from regraft.core.multitask import Posed, Taught
from regraft.core.questions import Long
from regraft.core.wording import counted, listed
from regraft.data.sources import Data, Source, find_source, open_table, splits_of, stem_of
from regraft.data.table import quoted
from regraft.metrics.answers import GRADERS
from regraft.metrics.names import WRITTEN
from regraft.tasks.loading import load_task
from regraft.tasks.questions.columns import has_questions, is_written, open_rows, wording_of
from regraft.tasks.questions.posing import Poser, posable, reworded
from regraft.tasks.questions.recall import as_taught, task_meant
from regraft.tasks.questions.rows import Read, are_classes, read_rows, usual_metric
from regraft.tasks.questions.sampling import carve, held_share
from regraft.tasks.questions.task import Questions, QuestionTask
from regraft.tasks.questions.templates import fields_of, literal
from regraft.tasks.reading import Reading
from regraft.tasks.splits import Corpus, divide
from regraft.tasks.suite_file import Choice
from regraft.tasks.suite_tasks import joined_examples, named_tests, reshaping
from regraft.tasks.tables.survey import Survey
from regraft.tasks.task import Task

_CARVING_SEED = 0  # Never the run's, so that all runs on the same files share their splits.
_LONG: dict[str, Long] = {"rouge": "first", "bleu": "joined"}
_LONG |= {"class": "first", "multilabel": "first", "number": "first"}
_LONG |= {"tags": "listed", "spans": "listed"}
_SHORTEST_TELLING = 20


class Sources(NamedTuple):
    train: Sequence[Data]
    """None for a task that is only scored."""
    dev: Data | None
    tests: Sequence[Data]


def read_question_task(
    given: Sources, how: Choice, reading: Reading, name: str | None, taught: Sequence[Taught] = ()
) -> QuestionTask:
    """`name` is that of a suite's task. If the question means one that was `taught`, the files are
    read as its own were, and take its name.
    """
    sources = Sources(
        [_found(each) for each in given.train],
        None if given.dev is None else _found(given.dev),
        [_found(each) for each in given.tests],
    )
    first, known = [*sources.train, *sources.tests][0], task_meant(how.question, taught)
    if known:
        how = how.model_copy(update={"languages": list(known.posed.languages)})
    survey = open_rows(splits_of(first).train, how, reading)
    if known and not how.question and known.question and has_questions(survey, known):
        known, how = None, how.model_copy(update={"languages": []})
    if known:
        (how, reading), name = as_taught(known, survey, how, reading), known.name
    learned = known.posed if known else Posed()
    if learned.answer or (not learned.text and is_written(survey, how, reading)):
        task = _written(survey, sources, how, reading)
    else:
        task = _labelled(sources, how, reading, name, learned.words)
    long = how.long or _LONG.get(task.labelled.kind if task.labelled else task.metric, task.long)
    name = name or stem_of(first)
    unused = [f"{name} is not scored by slice, as no question is."] * bool(reading.slices)
    return replace(task, name=name, long=long, warnings=(*task.warnings, *unused))


def _found(data: Data) -> Source:
    """It is read more than once."""
    return find_source(list(data) if isinstance(data, Iterator) else data)


def _labelled(
    sources: Sources, how: Choice, reading: Reading, name: str | None, learned: Mapping[str, str]
) -> QuestionTask:
    if sources.train[1:]:
        raise InputError("labelled data is one file or folder. Join the files, or name one.")
    written = reading.metric if reading.metric in WRITTEN else None
    own = replace(reading, metric=None) if written else reading
    task, words = reworded(posable(_load(sources, how, own)), how.labels, learned)
    poser = Poser(task, words.values(), how, name)
    if lacking := poser.lacking():
        own = replace(own, text=own.text or task.text, slices=(*own.slices, *lacking))
        try:
            task, words = reworded(posable(_load(sources, how, own)), how.labels, learned)
        except InputError as error:
            error.args = (str(error).replace("--slice", "the template's field"),)
            raise
        poser = Poser(task, words.values(), how, name)
    _refuse_quoting(set(lacking) & set(task.label))
    if sources.train:
        task = _divided(task)
    return QuestionTask(
        name=task.name,
        metric=written or task.metric,
        train=poser(task.train) if sources.train else None,
        dev=poser(task.dev) if sources.train and task.dev else None,
        tests={split: poser(examples) for split, examples in task.tests.items()},
        question=poser.question,
        posed=Posed(
            context=poser.context,
            text=task.text,
            label=() if task.derived else task.label,
            asking=task.asking,
            words=words,
            positive=reading.positive,
        ),
        labelled=task,
        labels=poser.labels,
        format=task.train.format,
        warnings=task.warnings,
    )


def _refuse_quoting(answering: Collection[str]) -> None:
    if answering:
        raise InputError(f"a template quotes {listed(answering)}, which gives the answer away.")


def _load(sources: Sources, how: Choice, reading: Reading) -> Task:
    first, *others = sources.train or sources.tests
    task = load_task(
        first,
        dev=sources.dev,
        test=sources.tests if sources.train else others,
        reading=reading,
        opener=reshaping(open_table, how),
    )
    tests = task.tests
    if not sources.train and others:
        names = _test_names(sources.tests)
        tests = dict(zip(names, [task.train, *tests.values()], strict=True))
    elif not sources.train:
        tests = tests or {"test": task.dev or task.train}
    return replace(task, tests=named_tests(how, tests, joined_examples))


def _divided(task: Task) -> Task:
    missing = (task.dev is None) + (not task.tests)
    if not missing:
        return task
    share = held_share(len(task.train))
    shares = [1 - share * missing] + [share] * missing
    parts = divide(Corpus(task), shares, _CARVING_SEED)
    train, *held = (task.train.subset(rows.tolist()) for rows in parts)
    return replace(
        task, train=train, dev=task.dev or held[0], tests=task.tests or {"test": held[-1]}
    )


def _test_names(sources: Sequence[Data]) -> list[str]:
    stems = list(map(stem_of, sources)) if sources[1:] else ["test"] * len(sources)
    return [
        f"{stem}-{number}" if stems.count(stem) > 1 or stem in ("train", "dev") else stem
        for number, stem in enumerate(stems, 1)
    ]


def _written(survey: Survey, sources: Sources, how: Choice, reading: Reading) -> QuestionTask:
    if reading.time is not None:
        raise InputError(
            "--time does not split written answers. Give the newest rows in a file, as --test."
        )
    wording, stated = wording_of(survey, how, reading), survey.table.stated
    if {*fields_of(wording.answer)} <= {*fields_of(wording.question, wording.context)}:
        _refuse_quoting(fields_of(wording.answer))
    reads = [read_rows(survey, wording, reading)]

    def read(data: Data) -> Questions:
        own = open_rows(find_source(data), how, reading)
        like = wording if own.table.columns == survey.table.columns else None
        reads.append(read_rows(own, like or wording_of(own, how, reading), reading))
        return reads[-1].questions

    first, *others = sources.train or sources.tests
    beside, main, held = splits_of(first), reads[0].questions, reads[0].held
    devs = beside.dev if sources.dev is None else [sources.dev]
    files = (sources.tests if sources.train else []) or beside.tests
    dev = read(devs[0]) if devs else held.get("dev")
    tests = dict(zip(_test_names(files), map(read, files), strict=True))
    tests = tests or ({"test": held["test"]} if "test" in held else {})
    train: Questions | None = None
    if sources.train:
        train = _joined([held.get("train", main), *map(read, others)])
        if "train" not in held and held:
            raise survey.notes.error("its column of splits has no row to train on. Rename it.")
        if missing := (dev is None) + (not tests):
            train, *made = carve(train, missing, _CARVING_SEED)
            dev, tests = dev or made[0], tests or {"test": made[-1]}
    elif others:
        tests = dict(zip(_test_names(sources.tests), [main, *map(read, others)], strict=True))
    else:
        tests = tests or {"test": dev or main}
    tests = named_tests(how, tests, _joined)
    usual = (stated and stated.metric) or ("bleu" if how.languages else usual_metric(main.rows))
    metric = _metric(reading.metric or usual)
    if train and dev:
        _check_overlap(train, {"dev": dev, **tests}, reads[0])
    whole = metric == "dsem"
    asked = {row.question for row in main.rows}
    return QuestionTask(
        name=stem_of(first),
        metric=metric,
        train=train and replace(train, whole=whole),
        dev=replace(dev, whole=whole) if train and dev else None,
        tests={split: replace(each, whole=whole) for split, each in tests.items()},
        question=how.question or (None if len(asked) > 1 else literal(asked.pop())),
        posed=Posed(context=wording.context, answer=wording.answer, languages=tuple(how.languages)),
        long="first" if metric == "em" and are_classes(main.rows) else "best",
        format=survey.table.format,
        warnings=tuple(message for each in reads for message in each.notes.messages()),
    )


def _metric(metric: str) -> str:
    suited = [*WRITTEN, *GRADERS]
    if metric not in suited:
        raise InputError(
            f"--metric {metric} does not suit written answers. Use one of {', '.join(suited)}, or "
            "give --kind if they are labels."
        )
    return metric


def _joined(parts: Sequence[Questions]) -> Questions:
    """Each line keeps the number that it has in its own file, and no group spans two files."""
    if not parts[1:]:
        return parts[0]
    groups = [
        group and f"{number}/{group}"
        for number, part in enumerate(parts)
        for group in part.groups or [""] * len(part)
    ]
    return Questions(
        source=" + ".join(part.source for part in parts),
        rows=[row for part in parts for row in part.rows],
        lines=[line for part in parts for line in part.lines],
        groups=groups if any(groups) else None,
    )


def _check_overlap(train: Questions, held: dict[str, Questions], read: Read) -> None:
    """Short contexts, such as `Thank you.`, are bound to come again."""
    seen = {row[:2] for row in train.rows if len(row.context.split()) >= _SHORTEST_TELLING}
    for name, part in held.items():
        if again := sum(row[:2] in seen for row in part.rows):
            rows = f"{counted(again, 'row')} of the {len(part):,} in {quoted(name)}"
            read.notes.say(f"the training data repeats {rows}, which flatters its score.")
