"""The training loop, the hold-out, attention, and devices."""

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from geovane._core.inputs.reader import LocationReader
from geovane.nn import base
from geovane.nn.base import choose_device
from geovane.nn.classifier import hold_out_blocks
from geovane.nn.modules import HEADS, CrossAttention, LatentBlock
from geovane.nn.training import HoldOut, Schedule, train
from tests.nn.country import NORTH, PAIRS, SOUTH, build, fitted


def run(scores, epochs, factor=1.0):
    """Train on 100 rows, of which the first 20 are held out. Gives each epoch's record and rows."""
    network, seen, remaining = torch.nn.Linear(1, 1), set(), iter(scores)

    def loss_of(rows):
        seen.update(rows.tolist())
        return factor * network(torch.ones(1)).square().sum()

    def score(rows):
        assert rows.tolist() == list(range(20))
        return next(remaining)

    hold_out = HoldOut(np.arange(100) < 20, score, patience=2)
    for record in train(
        network, loss_of, 100, Schedule(epochs, 8, 0.01, 0, 16), np.random.default_rng(0), hold_out
    ):
        yield record, sorted(seen)
        seen.clear()


def test_training_stops_early_and_the_held_out_rows_join_only_after_their_verdict():
    records, rows = zip(*run([0.5, 0.7, 0.6, 0.7], epochs=50), strict=True)
    assert [record["epochs"] for record in records] == [50] * 3 + [8] * 5
    assert list(rows) == [list(range(20, 100))] * 4 + [list(range(100))] * 4


def test_training_goes_on_while_the_score_rises():
    assert len(list(run([0.1, 0.2, 0.3, 0.4, 0.5], epochs=11))) == 11


def test_divergence_is_an_error():
    with pytest.raises(ValueError, match="diverged in epoch 1"):
        list(run([], epochs=4, factor=np.nan))


def test_a_classifier_stops_early_on_its_own_hold_out():
    assert len(build(max_epochs=200, patience=1).fit(*SOUTH).history_) < 20


def test_the_hold_out_is_made_of_whole_blocks():
    xy = np.random.default_rng(0).uniform(0, 10_000, (5000, 2))
    held = hold_out_blocks(LocationReader.fit(xy, crs="planar")[1].locations, np.random.default_rng(0))
    neighbours = KDTree(xy).query(xy[held], 2)[1][:, 1]
    assert held.mean() == pytest.approx(1 / 7, abs=0.03) and held[neighbours].mean() > 0.85


def test_rows_at_one_address_are_not_held_out():
    locations = LocationReader.fit(np.ones((500, 2)), crs="planar")[1].locations
    assert not hold_out_blocks(locations, np.random.default_rng(0)).any()


def test_attention_agrees_with_torchs_own():
    attend = torch.nn.functional.scaled_dot_product_attention
    tokens = torch.randn(2, 5, 8, generator=torch.Generator().manual_seed(0))
    used, read, block = torch.arange(5) < torch.tensor([[5], [2]]), CrossAttention(3, 8), LatentBlock(8)
    normal = read.norm(tokens)
    pooled = attend(read.queries.weight.expand(2, -1, -1), normal, normal, used[:, None], scale=1)
    torch.testing.assert_close(read(tokens, used), read.values(pooled.reshape(2, 3, HEADS * 8)))

    heads = (part.reshape(2, 5, HEADS, -1).transpose(1, 2) for part in block.projections(tokens).chunk(3, 2))
    mixed = tokens + block.merge(attend(*heads).transpose(1, 2).flatten(2))
    torch.testing.assert_close(block(tokens), mixed + block.within_latents(mixed))


class OneDevice(torch.overrides.TorchFunctionMode):
    """Refuses, as CUDA does, an operation on tensors from two devices."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        given = [*args, *(kwargs or {}).values()]
        devices = {one.device.type for one in given if isinstance(one, torch.Tensor) and one.ndim}
        assert len(devices) <= 1, function
        return function(*args, **kwargs or {})


@pytest.mark.parametrize(("network", "encoder"), PAIRS)
def test_a_training_step_keeps_to_the_chosen_device(network, encoder, monkeypatch):
    # Tensors on the "meta" device have no values, so training can go as far as its first step.
    def first_step(module, loss_of, n_rows, *_):
        with OneDevice():
            loss_of(np.arange(n_rows)).backward()
        assert {weight.grad.device.type for weight in module.parameters()} == {"meta"}
        raise InterruptedError

    monkeypatch.setattr("geovane.nn.base.train", first_step)
    with pytest.raises(InterruptedError):
        build(network, encoder, device="meta").fit(*NORTH)


def test_auto_takes_a_gpu_where_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    for available, expected in ((True, "cuda"), (False, "cpu")):
        monkeypatch.setattr(torch.cuda, "is_available", lambda available=available: available)
        assert choose_device("auto").type == expected


def test_auto_passes_over_an_apple_gpu_that_cant_run_the_networks(monkeypatch):
    def lacking(*arguments, **options):
        raise NotImplementedError("aten::_embedding_bag is not implemented for the MPS device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert base._can_train_on("cpu")
    monkeypatch.setattr(torch.nn.functional, "embedding_bag", lacking)
    monkeypatch.setattr(
        base, "_can_train_on", lambda device, probe=base._can_train_on.__wrapped__: probe("cpu")
    )
    assert choose_device("auto").type == "cpu"


def test_a_fitted_network_follows_its_device_setting(monkeypatch):
    model = fitted("mixer", "gscm")
    assert next(model._network().parameters()).device.type == "cpu"
    monkeypatch.setattr(model, "device", "meta")
    assert next(model._network().parameters()).device.type == "meta"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
@pytest.mark.parametrize(("network", "encoder"), PAIRS)
def test_on_cuda_a_fit_learns_repeats_and_moves_to_the_cpu(network, encoder):
    model, again = (build(network, encoder, device="cuda").fit(*SOUTH) for _ in range(2))
    chances = model.predict_proba(NORTH[0])
    assert model.score(*NORTH) > 0.9
    np.testing.assert_array_equal(again.predict_proba(NORTH[0]), chances)
    np.testing.assert_allclose(model.set_params(device="cpu").predict_proba(NORTH[0]), chances, atol=1e-4)
