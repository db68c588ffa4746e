"""Encoders other than a plain transformer, through the commands that a user runs."""

import shutil

import numpy as np
import pytest
import tiny

import regraft
from regraft import InputError
from regraft.encoders.sources import PROJECTION
from regraft.runtime.manifest import read_manifest

pytestmark = pytest.mark.slow

CASES = {
    "vectors": ("", "vectors", None),
    "elmo": ("", "elmo", None),
    "embeddings": ("embeddings:", "bert", None),
    "untrained": ("untrained:", "bert", None),
    "projected bert": ("", "bert", 16),
    "projected elmo": ("", "elmo", 16),
}
TEXTS = ["my parcel is late", "Refund the invoice, naïvely, unquestionably!"]


@pytest.fixture
def run(encoder_folder, load, tmp_path):
    def run(job, case, kind="class", **options):
        variant, family, width = CASES[case]
        own = shutil.copytree(encoder_folder(family).parent, tmp_path / "encoders")
        encoder = f"{variant}{own / encoder_folder(family).name}"
        if job is regraft.probe:
            options |= {"pick": "encoder", "project": width}
        elif width:
            load(encoder, width=width).save(encoder := own / "projected")
        return job(
            tiny.rows(kind, 90),
            dev=tiny.rows(kind, 30, seed=1),
            test=tiny.rows(kind, 30, seed=2),
            encoder=encoder,
            out=tmp_path / "run",
            seed=3,
            quiet=True,
            **options,
        )

    return run


def scores(model):
    return [list(each.scores.values()) for each in regraft.load(model).predict(TEXTS)]


def assert_stands_alone(result, kind, tmp_path):
    """Moved, and with the encoder's files gone, the model still earns its score."""
    shutil.rmtree(tmp_path / "encoders")
    model = shutil.move(result.model, tmp_path / "moved")
    manifest = read_manifest(model)
    found = regraft.evaluate(model, tiny.rows(kind, 30, seed=2), quiet=True)
    assert manifest.encoder is not None
    assert (manifest.encoder.design.width == 16) == (model / "encoder" / PROJECTION).exists()
    assert found.score == pytest.approx(manifest.score.value, abs=0.01)
    return model


@pytest.mark.parametrize(
    ("case", "kind"), [*((case, "spans") for case in CASES), ("vectors", "pair"), ("elmo", "pair")]
)
def test_a_probed_model_stands_alone(case, kind, run, tmp_path):
    assert_stands_alone(run(regraft.probe, case, kind), kind, tmp_path)


@pytest.mark.parametrize(
    ("case", "strategy"),
    [
        ("vectors", "full"),
        ("embeddings", "full"),
        ("untrained", "full"),
        *(
            (case, strategy)
            for case in ("elmo", "projected bert")
            for strategy in ("full", "lora", "adapters")
        ),
    ],
)
def test_a_tuned_model_stands_alone(case, strategy, run, tmp_path):
    result = run(regraft.tune, case, strategy=strategy, steps=4, pick="tuned")
    assert read_manifest(result.model).method == strategy
    assert_stands_alone(result, "class", tmp_path)


@pytest.mark.parametrize("case", ["vectors", "embeddings", "projected bert"])
def test_export_gives_onnx_and_refuses_transformers(case, run, tmp_path):
    model = run(regraft.probe, case, layers="last").model
    exported = regraft.export(model, out=tmp_path / "onnx", quiet=True)
    np.testing.assert_allclose(scores(exported.folder), scores(model), atol=1e-4)
    with pytest.raises(InputError, match=r"not a transformers model|are projected"):
        regraft.export(model, out=tmp_path / "other", format="transformers", quiet=True)


def test_elmo_is_not_exported(run, tmp_path):
    model = run(regraft.probe, "elmo", layers="last").model
    for format in ("onnx", "transformers"):
        with pytest.raises(InputError, match=r"Serve it with regraft\.load"):
            regraft.export(model, out=tmp_path / format, format=format, quiet=True)


@pytest.mark.parametrize("family", ["vectors", "elmo"])
def test_the_embedder_takes_them(family, encoder_folder):
    assert regraft.Embedder(encoder_folder(family)).fit_transform(TEXTS).shape == (2, tiny.WIDTH)
