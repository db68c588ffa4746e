"""`regraft probe`: rank encoders and their layers, and hand over the winner."""

from collections.abc import Iterable, Sequence
from typing import Any, Unpack, cast

from regraft.core import progress
from regraft.core.errors import InputError, require_choice
from regraft.core.results import Pick
from regraft.core.runs import Run, run_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import StrPath
from regraft.data.sources import Data
from regraft.jobs import runs, sequels
from regraft.jobs.arguments import parse_layers, several
from regraft.probing.plan import Plan
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading, ReadingOptions
from regraft.tasks.splits import Corpus, make_splits


def probe(
    data: Data,
    *,
    encoder: StrPath | Sequence[StrPath] | None = None,
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = (),
    like: StrPath | None = None,
    out: StrPath | None = None,
    layers: str | int | Iterable[str | int] | None = None,
    pooling: str | Sequence[str] | None = None,
    pairing: str | None = None,
    prefix: str | None = None,
    window: int | None = None,
    tolerance: float = 1.0,
    pick: str = "best",
    refit: bool = False,
    examples: bool = True,
    seed: int = 0,
    device: str | None = None,
    dtype: str = "float32",
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Run:
    """Fit a linear probe on every layer of each encoder; write a report and the best model.

    `data` is a path or a table in memory. Every other argument is the flag of that name in
    `regraft probe --help`.
    """
    given = dict(locals())
    clock = Stopwatch("load", "extract", "fit")
    require_choice("--pick", pick, ("best", "lean", "encoder"))
    runs.check_shared(tolerance=tolerance, seed=seed, window=window)
    asked = given if like is None else _like(like, given)
    with progress.showing(not quiet):
        task = load_task(data, dev=dev, test=test, reading=Reading.of(**asked["reading"]))
        if task.kind == "tree":
            raise InputError("a parser is trained and not probed. Use `regraft tune` for trees.")
        plan = Plan(
            encoders=several(map(str, several(asked["encoder"]))),
            layers=parse_layers(asked["layers"]),
            poolings=runs.poolings_for(task, several(asked["pooling"])),
            layouts=runs.layouts_for(task, asked["pairing"]),
            prefix=asked["prefix"],
            window=asked["window"],
            device=device,
            dtype=dtype,
            allow_pickle=allow_pickle,
            tolerance=tolerance,
            seed=seed,
            refit=refit,
            with_text=examples,
        )
        folder = run_folder(out, task.name)
        corpus = Corpus(task)
        splits = make_splits(corpus, seed)
        description = runs.announce(task, splits)

        # Imported only now, so that a mistake in the call or the file is answered at once.
        with clock("load"), progress.step("starting"):
            from regraft.probing.comparison import Comparison
            from regraft.probing.fitting import Problem
            from regraft.probing.write_up import Call, Choice, write_up

        with Comparison(Problem(corpus, splits), plan, clock) as comparison:
            comparison.run()
            call = Call(
                command="probe",
                invocation=runs.invocation(probe, given | {"encoder": comparison.names}),
                options=sequels.carried(asked),
                description=description,
            )
            if out is None:  # Another run may have taken the name meanwhile.
                folder = run_folder(None, task.name)
            with runs.drafting(folder) as draft:
                choice = Choice(pick=cast(Pick, pick))
                if pick == "encoder":
                    row = comparison.best(probes := comparison.probes)
                    choice = Choice(pick="encoder", row=row, chosen_among={row: probes})
                results = write_up(draft, comparison, call, choice)
                runs.publish(draft, results)
    return Run(folder, results)


def _like(like: StrPath, given: dict[str, Any]) -> dict[str, Any]:
    row, asked = sequels.like_winner(like, given)
    if row.training:
        raise InputError("its model was tuned. Use `regraft tune --like` to repeat it.", file=like)
    return asked
