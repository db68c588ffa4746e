"""One search, from the text to the contents of the run folder."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import torch

from regraft.core import evolution as files
from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.evolution import Role, SearchResults
from regraft.core.files import write_text
from regraft.core.genes import Genome
from regraft.core.pretraining import TermRecord
from regraft.core.records import write_record
from regraft.core.results import Picks
from regraft.core.stamps import now, versions
from regraft.core.wording import counted
from regraft.corpus.running import RunningText
from regraft.corpus.tokenising import tokenise
from regraft.encoders.bodies.genome import EVOLVED
from regraft.evolving.check import Check
from regraft.evolving.evolution import Evolution
from regraft.evolving.request import RECIPE, Request
from regraft.evolving.space import at_depth
from regraft.evolving.track import Nursery, Track
from regraft.pretraining.pupils import new_model
from regraft.pretraining.session import Running, Sitting
from regraft.reporting.pretraining import recipe_lines

USUAL_STEPS = 200
FEWEST_STEPS = 20
TRAININGS_IN_A_BUDGET = 100  # Full ones. The hurdles make about twice as many children of them.


class Session(Sitting):
    """Entering it does all that can refuse the input. `run` and `write` do the rest."""

    def __init__(self, request: Request, text: RunningText, running: Running) -> None:
        super().__init__(running)
        self._request, self._text = request, text
        self._plan, self._space = request.settle(parallel=text.is_parallel)

    def __enter__(self) -> Self:
        running, text = self._running, self._text
        with ExitStack() as stack, torch.random.fork_rng([]):
            stack.push(self._tidy_after_refusal)
            self._say(*text.describe())
            if text.languages[1:] and not (text.is_parallel or self._request.objective):
                self._warn(
                    "the text has several languages but is not parallel, so children learn "
                    "span-corruption. For translation, give files that match line by line."
                )
            self._warn(*self._plan.warnings, *text.warnings)
            with running.clock("load"):
                pattern = new_model(self._plan, text, running.device)
            identity: list[object] = [text.identity, pattern.lexicon.fingerprint]
            with running.clock("tokenise"):
                bench = running.workshop.bench("text", *identity)
                corpus = stack.enter_context(tokenise(text, pattern.lexicon, bench / "pieces"))
            identity += [self._plan.recipe.model_dump(), *running.options.identity]
            with running.clock("load"), progress.step("laying out the objective"):
                self._dev, self._nursery = corpus.dev, Nursery(self._plan, pattern, corpus)
                self._rules = self._request.rules(self._space, self._steps(identity))
                self._track = Track(self._nursery, self._rules.rungs, running.options)
            # Not the budget or the count of children, so that a stopped search may be given more.
            identity.append(self._rules.model_dump(exclude={"budget", "children"}))
            self._bench = running.workshop.bench("search", *identity)
            self._announce()
            self._open = stack.pop_all()
        return self

    def __exit__(self, *details: object) -> None:
        del self._nursery, self._track, self._dev
        self._open.close()

    def run(self) -> None:
        clock, seed, count = self._running.clock, self._running.options.seed, self._request.seeds
        self._evolution = evolution = Evolution(
            self._space, self._rules, seed=seed, checks=count, folder=self._bench
        )
        self._earlier = evolution.children[-1].finished if evolution.children else 0.0
        if evolution.children:
            progress.say(f"searching: resuming after child {len(evolution.children) - 1:,}")
        with clock("search"):
            try:
                self._search()
            except InputError:
                if not evolution.children:
                    self._running.workshop.clear()
                raise
        self._warn(*self._doubts())
        genomes: dict[Role, Genome] = {
            "evolved": at_depth(EVOLVED, self._space.shape.layers),
            "transformer": self._space.start,
        }
        if winner := evolution.leader.number:
            genomes["winner"] = evolution.genomes[winner]
        self._seeds = list(range(seed + 1, seed + 1 + count))
        genomes = {role: genome.expressed() for role, genome in genomes.items()}
        self._check = Check(self._track, genomes, self._seeds, self._bench)
        with clock("check"):
            self._check.run(self._dev)

    def write(self, folder: Path, *, name: str, invocation: str) -> SearchResults:
        evolution, running, samples = self._evolution, self._running, self._track.samples
        (task,), genome = self._plan.recipe.objectives, evolution.genomes[evolution.leader.number]
        rows = self._check.write(folder, task, self._space)
        settings = self._write_genomes(folder, genome)
        best = min(range(len(rows)), key=lambda place: rows[place].dev, default=None)
        targets = {
            "dev": int(samples.fitness.targets.sum()),
            "test": int(samples.check.targets.sum()),
        }
        return SearchResults(
            command="search",
            invocation=invocation,
            created=now(),
            seed=running.options.seed,
            versions=versions(),
            device=str(running.device),
            threads=torch.get_num_threads(),
            name=name,
            settings=settings,
            description=self._description,
            warnings=self._warnings,
            rules=self._rules,
            children=evolution.children,
            hurdles=evolution.hurdles,
            winner=evolution.leader.number,
            genome=genome.expressed(),
            start=self._space.start.expressed(),
            seeds=self._seeds,
            checked_on="dev" if self._nursery.test is None else "test",
            trivial=round(samples.check.trivial(self._nursery.frequencies), 4),
            tasks=[TermRecord(name=task, kind="pieces", warnings=[], weight=1, targets=targets)],
            rows=rows,
            picks={} if best is None else {task: Picks(best=best, lean=best)},
            seconds={
                part: round(seconds + self._earlier * (part in ("total", "search")), 2)
                for part, seconds in running.clock.seconds().items()
            },
        )

    def _write_genomes(self, folder: Path, winner: Genome) -> dict[str, Any]:
        """The winner's, every child's, and the recipe that trains the winner, which it gives."""
        settings = {
            **self._plan.recipe.model_dump(exclude={"steps", "patience"}, exclude_none=True),
            "recipe": RECIPE,
            "genome": files.GENOME,
            "layers": winner.encoder_cells,
        }
        write_record(folder / files.GENOME, winner.expressed())
        write_text(folder / files.RECIPE, "".join(f"{each}\n" for each in recipe_lines(settings)))
        lines = (json.dumps(each.model_dump()) + "\n" for each in self._evolution.genomes)
        write_text(folder / files.GENOMES, "".join(lines))
        return settings

    def _search(self) -> None:
        evolution, rungs, shown = self._evolution, self._rules.rungs, self._evolution.progress
        with progress.step("searching", max(1 - shown, 1e-9)) as advance:
            for birth in evolution.run(self._track.lap, self._running.clock.seconds()["total"]):
                leader, done = evolution.leader, max(shown, min(1, evolution.progress))
                if birth.child.number == 0 and evolution.overruns:
                    self._warn(
                        "checking the winner takes most of the budget, so the run will pass it. "
                        "Give fewer --steps or --seeds, or a smaller --size."
                    )
                if birth.hurdle:
                    progress.say(
                        f"After child {birth.hurdle.after:,}, a child needs a loss under "
                        f"{-birth.hurdle.fitness:.3f} to pass step "
                        f"{rungs[len(evolution.hurdles) - 1]:,}."
                    )
                leading = f"child {leader.number:,}" if leader.number else "the Transformer"
                advance(done - shown, f"{birth.child.number:,} tried, {leading} leads")
                shown = done

    def _steps(self, identity: list[object]) -> int:
        request, running, most = self._request, self._running, self._plan.recipe.steps
        assert most
        if request.overrides.get("steps"):
            return most
        if (budget := request.budget) is None:
            return max(USUAL_STEPS, request.hurdles + 1)

        def affordable() -> int:
            each = self._nursery.seconds_per_step(self._space.start, running.options)
            rungs = request.hurdles + 1
            steps = min(most, max(FEWEST_STEPS, budget / TRAININGS_IN_A_BUDGET / each))
            return rungs * max(1, round(steps / rungs))

        return running.workshop.once("budget", *identity, request.hurdles, count=affordable)

    def _announce(self) -> None:
        rules, (objective,) = self._rules, self._plan.recipe.objectives
        self._warn(*self._nursery.train.passages.notes)
        self._say(
            f"Children learn {objective} for up to {rules.rungs[-1]:,} steps of "
            f"{self._nursery.batch_size:,} examples, at a width of {self._space.shape.width}.",
            f"Their cells have {rules.sizes[0]:,} to {rules.sizes[1]:,} weights, and the "
            f"Transformer's {self._space.size(self._space.start):,}.",
        )

    def _doubts(self) -> list[str]:
        evolution, rules, doubts = self._evolution, self._rules, []
        first, bred = evolution.children[0], len(evolution.children) - 1
        if evolution.exhausted:
            doubts.append("the search ended early, as no new genome fitted. Widen --parameters.")
        elif not rules.random and not any(child.parent for child in evolution.children):
            doubts.append(
                f"the search ended after {bred:,} of the Transformer's own mutants, before any "
                "had a child. Give it longer, or a smaller --population."
            )
        if (failed := sum(child.failure is not None for child in evolution.children)) > bred / 2:
            doubts.append(f"{failed:,} of {counted(bred, 'training')} failed. Try a lower --rate.")
        if -first.fitness[-1] >= self._track.trivial:
            doubts.append(
                "the Transformer learned no more than how often each piece occurs, so a fitness "
                "says little. Give more --steps."
            )
        elif first.fitness[-1] < max(first.fitness):
            doubts.append(
                "the Transformer's dev loss rose before the end, as it does when the text is "
                "learned by heart. Give more text, or fewer --steps."
            )
        return doubts
