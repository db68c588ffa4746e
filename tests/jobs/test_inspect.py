import json
import subprocess
import sys
from pathlib import Path

from regraft.jobs.inspect import inspect

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_sample_tickets():
    found = inspect(EXAMPLES / "tickets.csv")
    fields = found.to_dict()
    assert json.loads(json.dumps(fields)) == fields
    expected = {
        "kind": "class",
        "examples": 360,
        "text": ["text"],
        "label": "label",
        "warnings": [],
    }
    assert expected.items() <= fields.items()
    assert fields["labels"]["billing"] == 85
    assert "6 classes: billing 85" in "\n".join(found.describe())


def test_the_sample_entities():
    found = inspect(EXAMPLES / "entities.conll")
    assert (found.kind, found.metric, found.examples, found.words) == (
        "spans",
        "span_f1",
        160,
        1855,
    )
    assert found.spans == {"PRODUCT": 84, "DATE": 69, "PLACE": 67, "MONEY": 49}


def test_zero_one_columns_count_their_ones():
    data = {"text": ["It is late", "How rude"], "late": [1, 0], "lost": [0, 0]}
    assert inspect(data, label=["late", "lost"]).labels == {"late": 1, "lost": 0}


def test_no_heavy_library_is_imported():
    program = (
        "import sys; from regraft.jobs.inspect import inspect; inspect(sys.argv[1]);"
        "print(*{'torch', 'pandas', 'scipy', 'sklearn', 'pyarrow'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, EXAMPLES / "tickets.csv"]
    assert subprocess.check_output(command, text=True).strip() == ""
