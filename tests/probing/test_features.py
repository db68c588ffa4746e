import errno
import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch

from regraft import InputError
from regraft.core.cache import Cache
from regraft.models.pooling import pooled_layers
from regraft.probing import features as features_module
from regraft.probing import shelf
from regraft.probing.features import Features

pytestmark = pytest.mark.usefixtures("empty_cache")

SENTENCES = list(dict.fromkeys(tuple(row["tokens"]) for row in tiny.rows("tags", 400)))
VIEWS = [("first", layer) for layer in range(4)]


@pytest.fixture(scope="module")
def encoder(encoder_folder, load):
    return load(encoder_folder("bert"))


@pytest.fixture(autouse=True)
def _small_shards(monkeypatch):
    monkeypatch.setattr(features_module, "SHARD_BATCHES", 1)


def checked(encoder, inputs=SENTENCES, views=VIEWS):
    """Go through the cache, compare with going without, and say how many inputs were encoded."""
    expected = pooled_layers(encoder, encoder.tokenizer(inputs, "words"), views)
    with Cache() as cache:
        features = Features(encoder, inputs, "words", cache)
        for group in features.groups(views):
            features.extract(group)
            for view in group:
                with features.matrix(view) as matrix:
                    np.testing.assert_allclose(matrix, expected[view], atol=4e-3)
    return features.encoded


def test_only_new_inputs_are_encoded(encoder):
    assert checked(encoder, SENTENCES[:300] + SENTENCES[:5]) == 300
    assert checked(encoder, SENTENCES[::-1]) == len(SENTENCES) - 300
    assert checked(encoder, SENTENCES[10:50], VIEWS[1:2]) == 0


def test_other_settings_or_weights_share_nothing(encoder, encoder_folder, load, tmp_path):
    checked(encoder)
    assert checked(encoder, views=[("last", 1)]) == len(SENTENCES)
    assert checked(load(encoder_folder("bert"), prefix="query: ")) == len(SENTENCES)
    assert checked(load(tiny.save_encoder("bert", tmp_path / "other", seed=1))) == len(SENTENCES)


def test_a_large_matrix_is_mapped_and_leaves_no_file(encoder, monkeypatch, empty_cache):
    monkeypatch.setattr(features_module, "RESIDENT_BYTES", 1000)
    checked(encoder)
    assert {path.name for path in empty_cache.iterdir()} <= {"entries-1", "leases", "turn.lock"}


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:100], lambda data: data[:-2000] + bytes(100) + data[-1900:]],
    ids=["cut off", "zeroed"],
)
def test_a_damaged_entry_is_made_again(encoder, empty_cache, damage):
    checked(encoder)
    victim = max(empty_cache.rglob("*.npz"), key=lambda path: path.stat().st_size)
    victim.write_bytes(damage(victim.read_bytes()))
    assert 0 < checked(encoder) < len(SENTENCES) / 2
    assert checked(encoder) == 0


def test_an_interrupted_run_keeps_its_finished_shards(encoder, monkeypatch):
    calls = iter(range(2))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return pooled_layers(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(features_module, "pooled_layers", interrupted)
        checked(encoder)
    assert 0 < checked(encoder) < len(SENTENCES)


def test_a_full_disk_leaves_no_part_and_stops_only_a_large_job(encoder, monkeypatch, empty_cache):
    def full(file, *arguments, **options):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(np.lib.format, "write_array", full)
        assert checked(encoder) == len(SENTENCES)
        patch.setattr(features_module, "UNWRITTEN_BYTES", 300_000)
        with pytest.raises(InputError, match="is full"):
            checked(encoder)
    assert not list(empty_cache.glob("entries-1/*/*"))
    assert checked(encoder) == len(SENTENCES)


def test_past_the_limit_it_works_in_groups_and_stays_within(encoder, monkeypatch):
    one_layer = sum(map(len, SENTENCES)) * tiny.WIDTH * 2
    monkeypatch.setenv("REGRAFT_CACHE_LIMIT", str(int(2.5 * one_layer)))
    assert checked(encoder) == 2 * len(SENTENCES)
    assert one_layer < Cache().size() <= 2.5 * one_layer


def test_a_live_runs_entries_are_kept_and_a_killed_ones_are_not(empty_cache):
    script = (
        "import numpy; from regraft.core.cache import Cache\n"
        "with Cache() as cache:\n"
        "    cache.write('group/theirs', {'x': numpy.arange(3)}); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as other, Cache() as cache:
        other.stdout.readline()
        (empty_cache / "entries-1" / "group" / ".orphan.partial").write_bytes(b"left by a kill")
        cache.make_room(float("inf"))
        assert [path.name for path in empty_cache.glob("entries-1/*/*")] == ["theirs.npz"]
        other.kill()
        other.wait()
        cache.make_room(float("inf"))
        assert cache.size() == 0


@pytest.mark.parametrize(
    ("scale", "shift", "dtype"),
    [(1, 0, np.float16), (1e5, 0, np.float32), (1e-6, 0, np.float32), (1e-3, 1, np.float32)],
)
def test_half_precision_only_where_it_is_safe(scale, shift, dtype):
    vectors = torch.randn(100, 8, generator=torch.Generator().manual_seed(0)) * scale + shift
    assert shelf.compact(vectors).dtype == dtype


def test_a_lasting_entry_outlives_release_but_not_the_run():
    with Cache() as cache:
        cache.write("group/passing", {"x": np.arange(3)})
        cache.write("group/lasting", {"x": np.arange(3)}, lasting=True)
        cache.release()
        Cache().make_room(float("inf"))
        assert cache.names("group") == ["group/lasting"]
    cache.make_room(float("inf"))
    assert cache.size() == 0


def test_layers_kept_in_full_precision_are_counted_so(encoder, monkeypatch):
    monkeypatch.setattr(features_module, "compact", lambda vectors: vectors.numpy())
    limit = 5 * sum(map(len, SENTENCES)) * tiny.WIDTH * 2
    monkeypatch.setenv("REGRAFT_CACHE_LIMIT", str(limit))
    assert checked(encoder) == 2 * len(SENTENCES)
    assert Cache().size() <= limit


def test_running_out_of_memory_brings_smaller_batches(encoder, monkeypatch):
    inputs, forward = encoder.tokenizer(SENTENCES, "words"), encoder.forward
    expected = pooled_layers(encoder, inputs, VIEWS)

    def cramped(ids, *others):
        if ids.numel() > 300:
            raise torch.OutOfMemoryError
        return forward(ids, *others)

    monkeypatch.setattr(encoder, "forward", cramped)
    torch.testing.assert_close(pooled_layers(encoder, inputs, VIEWS), expected)
