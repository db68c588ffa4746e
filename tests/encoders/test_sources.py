import shutil

import pytest

import regraft
from regraft import InputError
from regraft.encoders.sources import locate


@pytest.fixture
def folder(encoder_folder, tmp_path):
    return shutil.copytree(encoder_folder("bert"), tmp_path / "base")


@pytest.mark.parametrize(
    ("card", "licence"),
    [
        ("---\nlicense: mit\n---\n# Title\n---\n", "mit"),
        ("\ufeff---\r\nlicense: 'apache-2.0'\r\n---\r\n", "apache-2.0"),
        ("---\nlicense:\n- mit\n- cc0-1.0\n---", "mit, cc0-1.0"),
        ("---\nlicense: other\nlicense_name: research-only\n---\n", "research-only"),
        ("---\nlicense: other\n---\n", "other"),
        ("---\nmodel-index:\n- name: a\n\n  license: no\nlicense: mit\n---\n", "mit"),
        ("---\nlicense: unknown\n---\n", None),
        ("---\nlicense: [\n---\n", None),
        ("---\njust words\n---\n", None),
        ("# Title\nlicense: mit\n", None),
    ],
)
def test_the_licence_is_read_from_the_card(folder, card, licence):
    (folder / "README.md").write_bytes(card.encode())
    assert locate(str(folder)).licence == licence


def test_base_and_licence_survive_copying_and_saving(folder, load, tmp_path):
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    load(folder).cut(2).save(tmp_path / "first")
    (copy,) = regraft.download(str(tmp_path / "first"), out=tmp_path / "copies").values()
    load(copy).save(tmp_path / "second")
    source = locate(str(tmp_path / "second"))
    assert (source.base, source.licence) == (str(folder), "mit")


def test_adapters_are_among_the_files(folder):
    (folder / "adapters.safetensors").touch()
    source = locate(str(folder))
    assert folder / "adapters.safetensors" in set(source.files()) - set(source.weights())


def test_a_mistyped_variant_is_offered_its_spelling():
    with pytest.raises(regraft.InputError, match="Did you mean 'embeddings:'"):
        locate("embedding:some/model")


@pytest.mark.parametrize("typed", ["e5-small-v2", "intfloat/e5-small-v3"])
def test_a_mistyped_model_gets_the_nearest_on_this_machine(typed, tmp_path, monkeypatch):
    def absent(*_):
        raise InputError("there is no such model.")

    for name in ("intfloat--e5-small-v2", "gpt2"):
        (tmp_path / f"models--{name}" / "snapshots").mkdir(parents=True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("regraft.encoders.hub.fetch", absent)
    with pytest.raises(InputError, match="Did you mean 'intfloat/e5-small-v2'"):
        locate(typed)
