"""What `evaluate` prints."""

from regraft.cli.output import print_lines, print_prose, print_table
from regraft.core.wording import counted
from regraft.jobs.evaluation.result import Against, Evaluation, LanguageFacts
from regraft.metrics.names import AMONG_CHOICES, TITLES

_TITLES = {
    "perplexity": "perplexity per piece",
    "word_perplexity": "perplexity per word",
    "bits_per_byte": "bits per byte",
    "pseudo_perplexity": "pseudo-perplexity per piece",
    "word_pseudo_perplexity": "pseudo-perplexity per word",
    "lambada": "accuracy on the last word",
    "last_piece_accuracy": "accuracy on its last piece",
    "last_word_perplexity": "perplexity of the last word",
    "bleu": "BLEU",
}


def print_evaluation(evaluation: Evaluation) -> None:
    if evaluation.tests:
        _print_parts("test set", evaluation.tests)
    elif evaluation.language:
        _print_scores(evaluation, evaluation.language)
    elif evaluation.tasks:
        _print_parts("task", evaluation.tasks | {"sum": evaluation})
    else:
        _print_labelled(evaluation)


def _print_labelled(evaluation: Evaluation) -> None:
    low, high = evaluation.interval
    others = ", ".join(
        f"{TITLES.get(metric, metric.replace('_', ' '))} {score:.2f}"
        for metric, score in evaluation.scores.items()
        if metric != evaluation.metric
    )
    unit = f"queries, in {evaluation.documents:,} documents" if evaluation.documents else "examples"
    print(
        f"{TITLES[evaluation.metric]} {evaluation.score:.2f} (95% interval {low:.1f} to "
        f"{high:.1f}) on {evaluation.examples:,} {unit}\n{others}"
    )
    if evaluation.classes:
        print()
        rows = [
            [
                each.label,
                f"{each.support:,}",
                *(f"{x:.1f}" for x in (each.precision, each.recall, each.f1)),
            ]
            for each in evaluation.classes
        ]
        print_table(["label", "count", "precision", "recall", "F1"], rows, left=(0,))
    if evaluation.slices:
        print()
        rows = [
            [
                f"{each.column}: {each.value}",
                f"{each.examples:,}",
                f"{each.score:.1f}",
                "{:.1f} to {:.1f}".format(*each.interval),
            ]
            for each in evaluation.slices
        ]
        print_table(["slice", "examples", "score", "95% interval"], rows, left=(0,))
    if evaluation.against:
        _print_against(evaluation.against, TITLES[evaluation.metric])


def _print_against(other: Against, metric: str) -> None:
    if changed := [each for each in other.classes if each.difference]:
        print()
        rows = [
            [
                each.label,
                f"{each.support:,}",
                *(f"{x:.1f}" for x in (each.f1, each.other_f1)),
                f"{each.difference:+.1f}",
            ]
            for each in changed
        ]
        print_table(["label", "count", "F1", "other's F1", "difference"], rows, left=(0,))
    margin = f"{other.tolerance:g} point{'s' * (other.tolerance != 1)}"
    finding = {
        "better": "This model is better.",
        "worse": "This model is worse.",
        "tied": f"They are tied: the difference is shown to be within {margin}.",
        "undecided": f"Undecided: these examples show neither a difference nor a tie to {margin}.",
    }[other.outcome]
    lines = [
        f"The other model, {other.model}, has {metric} {other.score:.2f} "
        + "(95% interval {:.1f} to {:.1f}).".format(*other.interval),
        f"The difference is {other.difference:+.2f} "
        + "(paired 95% interval {:+.2f} to {:+.2f}).".format(*other.difference_interval),
    ]
    if other.only_model_right is not None:
        lines.append(
            f"Examples that only this model gets right: {other.only_model_right:,}. "
            f"Only the other: {other.only_other_right:,}."
        )
    print_prose(["", *lines, finding])


def _print_parts(title: str, parts: dict[str, Evaluation]) -> None:
    rows = []
    for name, each in parts.items():
        among, other = each.scores.get(AMONG_CHOICES), each.against
        rows.append(
            {
                title: name,
                "metric": (_TITLES | TITLES).get(each.metric, ""),
                "examples": f"{each.examples:,}",
                "score": f"{each.score:.1f}",
                "95% interval": "{:.1f} to {:.1f}".format(*each.interval),
                "among choices": "" if among is None else f"{among:.1f}",
                "the other": f"{other.score:.1f}" if other else "",
                "finding": other.outcome if other else "",
            }
        )
    headers = [header for header in rows[0] if any(row[header] for row in rows)]
    print_table(headers, [[row[header] for header in headers] for row in rows], left=(0, 1))


def _print_scores(evaluation: Evaluation, facts: LanguageFacts) -> None:
    rows = []
    for name, score in evaluation.scores.items():
        form = ".2e" if score >= 1e7 else ",.4f" if name == "bits_per_byte" else ",.2f"
        interval = " to ".join(format(each, form) for each in facts.intervals[name])
        rows.append([_TITLES[name], format(score, form), interval])
    title = "score on a sample" if facts.sampled_from else "score"
    print_table(["", title, "95% interval"], rows, left=(0,))
    basis = f"On {counted(evaluation.examples, facts.unit)}"
    if facts.sampled_from:
        basis = f"On a sample, {evaluation.examples:,} of {counted(facts.sampled_from, facts.unit)}"
    sizes = ", ".join(counted(count, name[:-1]) for name, count in facts.counts.items())
    print_lines(["", f"{basis}: {sizes}." if sizes else f"{basis}.", facts.method])
