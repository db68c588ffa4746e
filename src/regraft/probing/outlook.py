"""What a long run says, before it starts, of the time, memory and disk that it will take."""

from collections.abc import Sequence

from regraft.core.files import size_text
from regraft.core.timing import duration
from regraft.encoders.sources import Source
from regraft.probing.elimination import FINALISTS
from regraft.probing.forecast import Forecast, Needs
from regraft.probing.heats import Team
from regraft.probing.plan import Plan
from regraft.probing.pools import Pool
from regraft.probing.race import HELD_BYTES

LONG_SECONDS = 30
RACING_SHARE = 0.12  # Of the time of a full scan, what a race's rounds usually take.
_FEWEST_PRODUCTS, _SMALLEST_BYTES = 1e12, 4e6


def may_be_long(pools: Sequence[Pool], sources: Sequence[Source]) -> bool:
    """Judged with no encoder loaded: a piece has about four letters, and a weight four bytes."""
    letters = sum(len(text) for pool in pools for item in pool.inputs for text in item)
    files = [each for source in sources if not source.file for each in source.weights()]
    weight_bytes = max(sum(each.stat().st_size for each in files), _SMALLEST_BYTES)
    return letters / 4 * weight_bytes / 4 > _FEWEST_PRODUCTS


def outlook(teams: Sequence[tuple[Team, Pool]], forecast: Forecast, plan: Plan) -> str | None:
    def needs(team: Team, pool: Pool, which: slice = slice(None)) -> Needs:
        taps = [each.tap for each in team.entrants[which]]
        first, *others = (each.problem for each in pool.members)
        own = forecast.probing(team.efforts, taps, first)
        fits = (forecast.fitting(team.efforts[tap.layout], each) for each in others for tap in taps)
        return own._replace(seconds=own.seconds + sum(fits))

    seconds, memory, disk = Needs.in_turn(needs(*each) for each in teams)
    if seconds < LONG_SECONDS:
        return None
    time = f"about {duration(seconds)}"
    if plan.race and plan.estimator == "probe":
        finals = [needs(*each, slice(-1, None)) for each in teams]
        rounds, times = RACING_SHARE * seconds, [each.seconds for each in finals]
        time = f"{duration(rounds + min(times) / 2)} to {duration(rounds + max(times))}"
        time += ", as the race goes"
        memory += min(HELD_BYTES, sum(team.weight_bytes for team, _ in teams[1:]))
        disk = RACING_SHARE * disk + FINALISTS * max(each.disk for each in finals)
    said = (
        f"Probing should take {time}, with {size_text(memory)} of memory and {size_text(disk)} "
        "of disk in the cache."
    )
    if plan.budget:
        said += f" What cannot be finished in {duration(plan.budget)} will be left out."
    return said
