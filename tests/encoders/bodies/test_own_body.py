"""A body from a user's file: tried when it is built, and run again only with consent."""

import re

import pytest
import tiny
import torch

import regraft
from regraft import InputError
from regraft.core.plugins import load_plugin
from regraft.encoders.anatomy import run_sample
from regraft.encoders.bodies.base import Body

SOURCE = """\
import torch
from torch import nn
from regraft.encoders.bodies.base import Body

class Convolutions(Body):
    context = "causal"

    def __init__(self, shape):
        super().__init__(shape)
        width = shape.width
        self.layers = nn.ModuleList(nn.Conv1d(width, width, 3) for _ in range(shape.layers))

    def forward(self, vectors, mask):
        found = [vectors]
        for layer in self.layers:
            found.append(layer(nn.functional.pad(found[-1].mT, (2, 0))).mT.tanh())
        return found[1:]
"""
CENTRED, FULL = {"(2, 0)": "(1, 1)"}, {'"causal"': '"full"'}
MEMORY = {"    def __init__": '    abilities = {"memory"}\n    def __init__'}


def adding(line):
    return {"width = shape.width": f"width = shape.width; {line}"}


@pytest.fixture
def own(tmp_path, empty_cache):
    def build(changes=None):
        source = SOURCE
        for old, new in (changes or {}).items():
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "mine.py").write_text(source)
        return tiny.new_body(load_plugin(str(tmp_path / "mine.py"), Body), width=tiny.WIDTH)

    return build


def test_it_is_saved_as_it_was_when_it_ran(own, load, tmp_path):
    encoder = own()
    (tmp_path / "mine.py").write_text("raise SystemExit")
    encoder.cut(2).save(tmp_path / "saved")
    regraft.cache(clear=True)
    again = load(tmp_path / "saved")
    assert len(again.body.layers) == 2 and again.traits.context == "causal"
    torch.testing.assert_close(run_sample(again), run_sample(encoder)[:3])
    again.save(tmp_path / "twice")
    assert load(tmp_path / "twice").fingerprint == again.fingerprint
    with pytest.raises(InputError, match="more than the 64 positions"):
        load(tmp_path / "saved", window=65)


@pytest.mark.parametrize("variant", ["", "untrained:", "embeddings:"])
def test_elsewhere_it_runs_only_with_consent(variant, own, load, tmp_path, monkeypatch, capsys):
    own({"import torch\n": "import torch; print('ran')\n"}).save(tmp_path / "saved")
    monkeypatch.setenv("REGRAFT_CACHE", str(tmp_path / "another machine"))
    capsys.readouterr()
    with pytest.raises(InputError, match=r"body\.py: .*Read it") as refusal:
        load(f"{variant}{tmp_path / 'saved'}")
    assert not capsys.readouterr().out
    (digest,) = re.findall(r"REGRAFT_TRUST=(\w+)", str(refusal.value))
    monkeypatch.setenv("REGRAFT_TRUST", f"other,{digest}")
    assert load(f"{variant}{tmp_path / 'saved'}").traits.width == tiny.WIDTH


def test_consent_does_not_cover_a_changed_file(own, load, tmp_path):
    own().save(tmp_path / "saved")
    (tmp_path / "saved" / "body.py").write_text(SOURCE + "# changed")
    with pytest.raises(InputError, match="REGRAFT_TRUST"):
        load(tmp_path / "saved")


def test_the_code_is_part_of_the_fingerprint(own):
    assert own().fingerprint == own().fingerprint != own({"tanh": "relu"}).fingerprint


@pytest.mark.parametrize(
    "changes",
    [
        {".tanh()": ".tanh() / len(self.layers)"},
        adding("self.scales = nn.Parameter(torch.ones(shape.layers))")
        | {"found[1:]": "list(torch.stack(found[1:]) * self.scales.view(-1, 1, 1, 1))"},
        adding("self.offset = torch.arange(width)") | {".tanh()": ".tanh() + self.offset"},
        {"nn.Conv1d(width, width, 3) for _ in range(shape.layers)": "[nn.Conv1d(32, 32, 3)] * n"}
        | adding("n = shape.layers"),
    ],
    ids=["depends on depth", "one weight for all layers", "unsaved tensor", "tied layers"],
)
def test_an_awkward_body_is_still_cut_and_loaded_exactly(changes, own, load, tmp_path):
    encoder = own(changes)
    encoder.cut(2).save(tmp_path / "saved")
    torch.testing.assert_close(run_sample(load(tmp_path / "saved")), run_sample(encoder)[:3])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (CENTRED, "a later piece changes a vector"),
        (
            adding("self.gate = nn.Parameter(torch.zeros(1))")
            | {".tanh()": ".tanh() + self.gate * vectors.flip(1)"},
            "a later piece",
        ),
        (
            adding("self.norm = nn.BatchNorm1d(width)") | {"found[-1].mT": "self.norm(vectors.mT)"},
            "a later piece",
        ),
        (
            {'"causal"': '"split"', "found[1:]": "[each.repeat(1, 1, 2) for each in found[1:]]"},
            "an earlier piece changes the second half",
        ),
        (CENTRED | FULL, "lets padding change"),
        ({".tanh()": ".tanh().flip(0)"}, "one row of a batch"),
        ({"found[1:]": "found"}, "a list of 3 tensors"),
        ({'"causal"': '"split"'}, r"must be \(2, 16, 64\)"),
        ({"tanh": "log"}, "not finite"),
        ({'context = "causal"': "pass"}, "must set `context`"),
        ({"tanh": "tanhh"}, "line 16: Convolutions failed: AttributeError"),
        (MEMORY, "must define carry"),
        (MEMORY | FULL, "abilities that it cannot have"),
        (
            MEMORY | {"found[1:]": "found[1:]\n    def carry(s, v, m): return s(v, None)[-1], []"},
            "other vectors through `carry`",
        ),
    ],
)
def test_a_body_that_does_not_do_as_it_says_is_refused(changes, message, own):
    with pytest.raises(InputError, match=rf"mine\.py.*{message}"):
        own(changes)


def test_a_full_body_that_zeroes_its_padding_and_has_dropout_is_accepted(own):
    zeroed = {"found[-1].mT": "(found[-1] * mask[..., None]).mT"}
    assert own(CENTRED | FULL | zeroed).traits.context == "full"
    dropped = adding("self.drop = nn.Dropout()") | {"[vectors]": "[self.drop(vectors)]"}
    assert own(dropped).traits.context == "causal"
