import sys
from xml.etree import ElementTree

import pytest
import tiny

import regraft
from regraft.core.tabular import SHOWN_ROWS, Tabular, flat

LABEL = "<script>$x$ & \x1b[2J</script>"


def cells(result):
    page = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>")
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


@pytest.fixture(scope="module")
def rows():
    return [row | {"label": row["label"].replace("post", LABEL)} for row in tiny.rows("class", 90)]


@pytest.fixture(scope="module")
def run(rows, encoder_folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("tables") / "run"
    return regraft.probe(rows, encoder=encoder_folder("vectors"), out=out, quiet=True)


def test_a_frame_has_a_line_for_each_row_so_that_a_pick_is_its_index(run):
    frame = regraft.open_run(run.folder).to_pandas()
    best = frame.loc[next(iter(run.results.picks.values())).best]
    assert list(frame["dev"]) == [row.dev for row in run.rows]
    assert (best["encoder"], best["low"], best["high"]) == (run.best.encoder, *run.best.interval)
    assert (best["gap_low"], best["gap_high"]) == run.best.gap
    assert not any(isinstance(each, dict | list | tuple) for each in frame.to_numpy().ravel())


def test_a_notebook_shows_the_best_first(run):
    header, first, *others = cells(run)
    shown = dict(zip(header, first, strict=True))
    assert (shown["standing"], shown["test"]) == ("best", f"{run.best.test:.2f}")
    assert len(others) == len(run.rows) - 1


def test_an_evaluation_has_each_named_set_and_its_labels_stay_text(run, rows):
    sets = {"early": rows[:40], "late": rows[40:]}
    whole = regraft.evaluate(run.model, rows, quiet=True)
    assert ["label: <script>$x$ & \\x1b[2J</script>", "f1"] in [row[:2] for row in cells(whole)]
    parts = {name: regraft.evaluate(run.model, own, quiet=True) for name, own in sets.items()}
    both = regraft.Evaluation(**vars(whole) | {"tests": parts})
    totals = [row for row in both.records() if row["part"] == "all"]
    assert [(row["test"], row["examples"]) for row in totals] == [("early", 40), ("late", 50)]


def test_a_long_table_says_what_it_leaves_out():
    class Long(Tabular):
        def records(self):
            return [flat({"n": n, "interval": None, "parts": [n]}) for n in range(SHOWN_ROWS + 3)]

    assert cells(Long()) == [["n"], *([str(n)] for n in range(SHOWN_ROWS))]
    assert "And 3 more" in Long()._repr_html_()


def test_without_pandas_the_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(regraft.InputError, match=r"pip install .*\[pandas\]"):
        run.to_pandas()
