import shutil

import pytest
import tiny

import regraft

pytestmark = [pytest.mark.browser, pytest.mark.slow]

MARKUP = "<script>document.title='ran'</script><img src=x>$\\frac{$ &amp;"


@pytest.fixture(scope="module")
def runs(encoder_folder, tmp_path_factory):
    def run(kind):
        rows = tiny.rows(kind, 120)
        for index, row in enumerate(rows):
            row["source"] = MARKUP if index % 2 else "plain"
            if kind == "class":
                row["text"] += f" {MARKUP}"
                row["label"] = MARKUP if index % 7 == 0 else row["label"]
        encoders = [encoder_folder("bert"), f"./{MARKUP}"]
        return regraft.probe(
            rows, encoder=encoders, slice="source", out=tmp_path_factory.mktemp(kind), quiet=True
        )

    return {kind: run(kind) for kind in ("class", "multilabel", "number", "spans", "pair")}


@pytest.mark.parametrize("kind", ["class", "multilabel", "number", "spans", "pair"])
def test_the_page_shows_the_results_and_fits_a_phone(opened, runs, kind):
    run = runs[kind]
    page = opened(run.report, viewport={"width": 390, "height": 800})
    assert f"{run.best.test:.1f}" in page.inner_text(".verdict")
    assert page.locator("details .ranking tbody tr").count() == len(run.rows)
    assert [plot.bounding_box()["height"] > 150 for plot in page.locator("svg").all()] == [True] * 3
    assert "Scores by source" in page.locator("h2").all_inner_texts()
    assert run.results.invocation in page.inner_text("body")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_users_text_stays_text(opened, runs):
    page = opened(runs["class"].report)
    assert page.locator("script, img").count() == 0
    for place in (".verdict", ".matrix", ".mistakes"):
        assert MARKUP in page.inner_text(place)


def test_plots_take_their_ink_from_a_dark_page(opened, runs):
    page = opened(runs["class"].report, color_scheme="dark")
    ink = page.evaluate("getComputedStyle(document.querySelector('svg text')).fill")
    assert ink in ("currentcolor", page.evaluate("getComputedStyle(document.body).color"))


def test_several_runs_are_drawn_again_from_their_results_alone(opened, runs, tmp_path):
    for kind in ("class", "number"):
        (tmp_path / kind).mkdir()
        shutil.copy(runs[kind].folder / "results.json", tmp_path / kind)
    page = opened(
        regraft.report([tmp_path / "class", tmp_path / "number"], out=tmp_path / "both.html"),
    )
    assert page.locator("article").count() == 2
