"""Intervals of scores, as tables and sentences write them."""

from regraft.core.results import Interval


def ends(interval: Interval) -> str:
    """`89.1 to 92.0`."""
    return "{:.1f} to {:.1f}".format(*interval)


def gain_within(gain: float, interval: Interval) -> str:
    """`+1.2 (-0.3 to +2.7)`."""
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(gain, *interval)
