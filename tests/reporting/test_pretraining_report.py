import shutil
import tomllib

import pytest
import tiny_text
import yaml
from markdown_it import MarkdownIt

import regraft
from regraft.core.pretraining import coverage
from regraft.reporting.pretraining import Schooling

MARKUP = "<img src=x>*a*"
SMALL = {"steps": 20, "batch_size": 4, "quiet": True}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return tiny_text.write_corpus(tmp_path_factory.mktemp("text") / f"{MARKUP}.txt")


@pytest.fixture(scope="module")
def new(corpus):
    return regraft.pretrain("bert", data=corpus, width=16, out=corpus.parent / "new", **SMALL)


@pytest.fixture(scope="module")
def continued(corpus, new):
    return regraft.pretrain(from_=new.folder, data=corpus, out=corpus.parent / "more", **SMALL)


@pytest.mark.browser
def test_the_page_has_each_loss_and_fits_a_phone(opened, continued):
    page = opened(continued.report, viewport={"width": 390, "height": 800})
    table = page.inner_text(".losses")
    assert len(continued.results.rows) == 6
    assert all(f"{row.test:.3f}" in table for row in continued.results.rows)
    assert page.locator("svg").count() == 3
    assert page.locator("img").count() == 0
    assert MARKUP in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_it_is_drawn_again_from_its_results_alone(new, tmp_path):
    shutil.copy(new.folder / "results.json", tmp_path)
    page = regraft.report(tmp_path).read_text(encoding="utf-8")
    assert f"{new.losses['masked']:.3f}" in page


def test_the_settings_that_it_shows_are_a_recipe_that_repeats_the_run(new, corpus, tmp_path):
    text = "\n".join(Schooling(new.results).settings())
    assert tomllib.loads(text) == new.results.settings
    (tmp_path / "again.toml").write_text(text, encoding="utf-8")
    again = regraft.pretrain(tmp_path / "again.toml", data=corpus, out=tmp_path / "run", quiet=True)
    assert again.losses == new.losses


def test_the_card_says_where_the_weights_came_from(new, continued):
    def card(run):
        _, front, body = (run.model / "README.md").read_text(encoding="utf-8").split("---\n", 2)
        return yaml.safe_load(front), MarkdownIt("gfm-like", {"linkify": False}).render(body)

    front, body = card(new)
    assert front["tags"] == ["regraft", "masked", "next-sentence"]
    assert "from random weights" in body
    assert "<img" not in body
    _, body = card(continued)
    assert "It continues" in body
    assert all(f">{row.test:.3f}</td>" in body for row in continued.results.rows)


@pytest.mark.parametrize(
    ("epochs", "words"), [(2.54, "2.5 passes over"), (0.999, "100% of"), (0.00123, "0.12% of")]
)
def test_coverage_reads_plainly(epochs, words):
    assert coverage(epochs) == f"{words} the corpus"
