"""`regraft search`: evolve encoder and decoder cells from the Transformer's, and check the best."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.runs import Search, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import StrPath
from regraft.corpus.opening import TextData, open_text
from regraft.corpus.reading import Documents, TextReading
from regraft.jobs import runs
from regraft.jobs.arguments import parse_duration, several
from regraft.jobs.checks import check_shared, check_whole_numbers
from regraft.jobs.processes import across_processes
from regraft.jobs.recipe_arguments import as_typed, overrides_in

USUAL_BUDGET = "15m"
_FIELDS = ("vocabulary", "layers", "width", "heads", "window", "steps", "batch_size", "rate")
_LOWEST = {"children": 1, "hurdles": 0, "population": 2, "seeds": 2, "steps": 1}


@across_processes
def search(
    *,
    data: TextData | None = None,
    dev: TextData | None = None,
    test: TextData | None = None,
    objective: str | None = None,
    budget: str | float | None = None,
    children: int | None = None,
    parameters: str | tuple[int, int] | None = None,
    steps: int | None = None,
    hurdles: int = 3,
    population: int = 16,
    mutation_rate: float = 0.025,
    random: bool = False,
    seeds: int = 5,
    size: str | None = None,
    vocabulary: int | None = None,
    layers: int | None = None,
    width: int | None = None,
    heads: int | None = None,
    window: int | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
    settings: Mapping[str, Any] | None = None,
    text: str | Sequence[str] | None = None,
    language: str | Sequence[str] | None = None,
    documents: Documents | None = None,
    encoding: str | None = None,
    out: StrPath | None = None,
    precision: str = "auto",
    seed: int = 0,
    device: str | None = None,
    processes: int | None = None,
    quiet: bool = False,
) -> Search:
    """Search for cells that learn `data` better than the Transformer's; write a run folder.

    `data` is as for `pretrain`. `parameters` may be a pair of numbers, `settings` is `--set`, and
    every other argument is the flag of that name in `regraft search --help`.
    """
    if isinstance(parameters, tuple | list):
        parameters = "-".join(map(str, parameters))
    given, clock = dict(locals()), Stopwatch("load", "tokenise", "search", "check")
    check_shared(given)
    check_whole_numbers(given, _LOWEST)
    if data is None:
        raise InputError("there is no text to search on. Give it with --data.")
    if budget is None and children is None:
        budget = USUAL_BUDGET
    seconds = None if budget is None else parse_duration(budget)
    with progress.showing(not quiet):
        with clock("load"), progress.step("starting"):
            from regraft.encoders.devices import choose_device, choose_precision
            from regraft.evolving.request import Request, parse_sizes
            from regraft.evolving.session import Session
            from regraft.pretraining.session import Running
            from regraft.training.loop import Options
            from regraft.tuning.workshop import Workshop

        request = Request(
            objective=objective,
            size=size,
            overrides=overrides_in(given, _FIELDS),
            sizes=None if parameters is None else parse_sizes(str(parameters)),
            budget=seconds,
            children=children,
            hurdles=hurdles,
            population=population,
            mutation_rate=mutation_rate,
            random=random,
            seeds=seeds,
        )
        reading = TextReading(
            text=several(text),
            languages=several(language),
            documents=documents,
            encoding=encoding,
            parallel=objective == "translation",
        )
        opened = open_text(data, dev=dev, test=test, reading=reading)
        name = f"search-{opened.name}"
        run_folder(out, name)  # A taken one is refused before the work.
        where = choose_device(device)
        options = Options(seed=seed, precision=choose_precision(precision, where))
        invocation = runs.invocation(search, given | as_typed(given), first=None)
        with Workshop(unfinished_folder(out, name)) as workshop:
            running = Running(
                options=options, device=where, budget=seconds, clock=clock, workshop=workshop
            )
            with Session(request, opened, running) as session:
                session.run()
                write = partial(session.write, name=name, invocation=invocation)
                folder, results = runs.write_run(out, name, write)
    return Search(folder, results)
