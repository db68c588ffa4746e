"""A saved model's card: a README.md with the front matter that Hugging Face reads."""

import re
from pathlib import Path
from typing import Any

import jinja2
import yaml

from regraft.core.files import write_text
from regraft.core.progress import printable
from regraft.core.results import EncoderRecord, Results, TaskRecord
from regraft.core.types import WORD_KINDS, Kind
from regraft.reporting.verdict import Outcome, megabytes, milliseconds

CARD = "README.md"
MOST_LABELS = 200

_ANSWERS: dict[Kind, str] = {
    "class": "one class",
    "multilabel": "any number of labels",
    "number": "a number",
    "tags": "a tag for each word",
    "spans": "labelled spans",
    "tree": "a dependency tree",
    "sparse": "a tag for each word, though it learned only from words that had one",
    "wordnumber": "a number for each word, though it learned only from words that had one",
    "wordpair": "a label for each given pair of words",
}
# The hub refuses a licence that is not on its list, unless it comes as `other` with a name.
_COMMON_LICENCE = re.compile(
    r"mit|other|apache-2\.0|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|[al]?gpl-3\.0"
)
_HEADS = {
    "linear": "A linear head",
    "mlp": "An MLP",
    "lstm": "An LSTM with a linear head",
    "bilstm": "A BiLSTM with an MLP",
}
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#@]|:(?=\S)|(?<=www)\.|^[-+]", re.IGNORECASE)


def write_card(folder: Path, results: Results, task: TaskRecord) -> None:
    """It never quotes an example, so a card is as safe to share as the labels are."""
    outcome = Outcome(results, task)
    row = outcome.saved
    encoders = [each for each in results.encoders if each.name == row.encoder]
    encoder = None if row.baseline else next(iter(encoders), None)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("regraft.reporting"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        prose=_prose,
        code=_code,
        cell=lambda text: _code(text).replace("|", "\\|"),
        block=_block,
        score="{:.1f}".format,
        range=lambda interval: "{:.1f} to {:.1f}".format(*interval),
        commas="{:,}".format,
        milliseconds=milliseconds,
        megabytes=megabytes,
    )
    card = environment.get_template("card.md").render(
        front_matter=yaml.safe_dump(_front_matter(outcome, encoder), sort_keys=False),
        outcome=outcome,
        results=results,
        task=task,
        row=row,
        encoder=encoder,
        answer=_ANSWERS[task.kind],
        head=None if row.baseline else _HEADS.get(row.method),
        paired=task.kind not in WORD_KINDS and len(task.text) == 2,
        most_labels=MOST_LABELS,
    )
    write_text(folder / CARD, card)


def _front_matter(outcome: Outcome, encoder: EncoderRecord | None) -> dict[str, Any]:
    task, row = outcome.task, outcome.saved
    pipeline = "token-classification" if task.kind in WORD_KINDS else "text-classification"
    fields: dict[str, Any] = {"library_name": "regraft", "pipeline_tag": pipeline}
    if encoder and encoder.revision:  # One with no revision is a folder, which the hub lacks.
        fields["base_model"] = encoder.base.partition("@")[0]
    if encoder and encoder.licence and _COMMON_LICENCE.fullmatch(encoder.licence):
        fields["license"] = encoder.licence
    elif encoder and encoder.licence:
        name = re.sub(r"[^a-z0-9.]+", "-", encoder.licence.lower())
        fields |= {"license": "other", "license_name": name}
    name = _one_line(task.name)
    result = {
        "task": {"type": pipeline},
        "dataset": {"name": name, "type": "custom", "split": _one_line(task.breakdown.split)},
        "metrics": [{"type": task.metric, "name": _one_line(outcome.metric), "value": row.test}],
    }
    return fields | {
        "tags": ["regraft", task.kind, row.method],
        "metrics": [task.metric],
        "model-index": [{"name": name, "results": [result]}],
    }


def _one_line(text: str) -> str:
    return re.sub("[\n\u2028\u2029]", lambda match: ascii(match[0])[1:-1], printable(text))


def _prose(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", _one_line(text).strip())
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", escaped)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = _one_line(text)
    fence, space = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _block(lines: list[str], language: str = "text") -> str:
    text = "\n".join(map(printable, lines))
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"
