import html
import re

import pytest
import tiny
import yaml
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

import regraft
from regraft.reporting.card import write_card

MARKUP = "<img src=x> *a* [b](c) `d` | \\| ``` &amp;\n---\n# e: {f}"


@pytest.fixture(scope="module")
def run(encoder_folder, tmp_path_factory):
    rows = [row | {"label": row["label"].replace("post", MARKUP)} for row in tiny.rows("class", 60)]
    return regraft.tune(
        rows,
        dev=rows[:20],
        test=rows[20:40],
        encoder=encoder_folder("bert"),
        layers=1,
        steps=2,
        pick="tuned",
        out=tmp_path_factory.mktemp("card") / "run",
        quiet=True,
    )


@pytest.fixture
def card(run, tmp_path):
    def card(method="full", encoder=None, **task):
        results = run.results
        row = next(index for index, row in enumerate(results.rows) if row.method == method)
        task["model"] = results.tasks[0].model.model_copy(update={"row": row})
        changes = {
            "tasks": [results.tasks[0].model_copy(update=task)],
            "encoders": [results.encoders[0].model_copy(update=encoder)],
        }
        changed = results.model_copy(update=changes)
        write_card(tmp_path, changed, changed.tasks[0])
        _, front, body = (tmp_path / "README.md").read_text(encoding="utf-8").split("---\n", 2)
        return yaml.safe_load(front), body

    return card


def test_a_tuned_model(run, card, tmp_path):
    front, body = card(encoder={"base": "org/model@v2", "revision": "abc", "licence": "mit"})
    assert (front["base_model"], front["license"]) == ("org/model", "mit")
    (result,) = ModelCard.load(tmp_path / "README.md").data.eval_results
    assert (result.metric_type, result.metric_value) == ("macro_f1", run.saved.test)
    interval = "{:.1f} to {:.1f}".format(*run.saved.interval)
    note, command = run.results.tasks[0].model.note, run.results.invocation
    for part in ("`abc`", "`mit`", "| strategy | full |", interval, note, command):
        assert part in body


def test_what_is_said_of_the_licence(card):
    front, body = card("linear")
    assert not {"license", "base_model"} & front.keys()
    assert "None is stated" in body
    front, body = card("tfidf", encoder={"licence": "mit", "revision": "abc"})
    assert not {"license", "base_model"} & front.keys()
    assert "no pretrained encoder" in body
    front, _ = card(encoder={"licence": "Research Only"})
    assert (front["license"], front["license_name"]) == ("other", "research-only")


def test_a_users_text_stays_text(card):
    front, body = card(name=MARKUP, description=[MARKUP, "```"], warnings=[MARKUP, "1. a", "- b"])
    spelled = MARKUP.replace("\n", "\\n")
    assert front["model-index"][0]["name"] == spelled
    page = MarkdownIt("commonmark").enable("table").render(body)
    assert not re.search("<(img|em|a|hr|ol)\\b", page)
    assert page.count("<h1>") == page.count("<ul>") == 1
    for place in ("<h1>{}</h1>", "<li>{}</li>", "<p><code>{}</code>", "<td><code>{}</code></td>"):
        assert place.format(html.escape(spelled)) in page


def test_no_example_is_quoted(run):
    written = (run.model / "README.md").read_text(encoding="utf-8")
    assert not any(row["text"] in written for row in tiny.rows("class", 60))
