"""The networks: `python -m benchmarks.bench_networks [sparse letters cost]` runs only the named parts.

Their accuracy on Malta is in `bench_landcover`.
"""

import sys
import time
import warnings
from types import SimpleNamespace

import geopandas
import numpy as np
import pandas as pd
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import geovane as gv
from benchmarks.bench_landcover import MALTA, NETWORKS, osm
from benchmarks.harness import data_file, in_new_process, race
from geovane.nn.modules import Perceiver

BATCH, DENSE_BATCH = 64, 4  # Four places' dense channels take 0.4 GB.
TIMED = "gscm-mixer", "channels-perceiver", "gscm-perceiver", "channels-mixer", "objects-perceiver"


def samples():
    warnings.simplefilter("ignore", gv.GeovaneWarning)
    return pd.read_csv(data_file("landcover/malta_samples.csv"))


def training_step(network, batches):
    """A job that takes one step of AdamW on `batches`, each a function that gives logits, and its labels."""
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)

    def step():
        losses = []
        for logits, labels in batches:
            loss = torch.nn.functional.cross_entropy(logits(), labels)
            loss.backward()
            losses += [loss.item()] * len(labels)
        optimiser.step()
        optimiser.zero_grad()
        return losses

    return step


def sparse():
    """One training step on 64 places, with both sides' input encoded beforehand."""
    some = samples().sample(BATCH, random_state=0)
    X, encoder = some[["x", "y"]], gv.ChannelEncoder(osm(), crs=MALTA)
    model = gv.nn.PerceiverClassifier(encoder, max_epochs=1, device="cpu").fit(X, some["label"])
    labels = torch.as_tensor(np.searchsorted(model.classes_, some["label"]))
    rng, tokeniser, pooled = np.random.default_rng(0), model._tokeniser, model._assemble(model.weights_)
    tokens = tokeniser.encode(*model.encoder_._points(model._read(X)))

    def from_patches():
        return pooled(tokeniser.bags(tokens, np.arange(BATCH), rng.integers(8, size=BATCH), True))

    classes, side, _ = model.encoder_.shape_
    positions = np.indices((side, side), np.float32).reshape(2, -1).T / side * 2 - 1
    layout = SimpleNamespace(words=classes, positions=positions)
    dense = Perceiver(layout, len(model.classes_), model.width, model.depth, model.latents)
    for weight in (dense.words.vectors, dense.latents):
        torch.nn.init.normal_(weight, std=0.1)
    # The same four images stand for all 64, which spares the dense side 6 GB and the time to fill them.
    pixels = torch.as_tensor(model.encoder_.images(X[:DENSE_BATCH])).flatten(2).mT.contiguous()

    def from_pixels():
        return dense.classify(pixels @ dense.words.vectors, None)

    def check(ours, theirs):
        # Their tokens differ, and so do their losses. Both must have learnt from as many samples.
        assert len(ours) == len(theirs) == BATCH and np.isfinite([ours, theirs]).all()

    race(
        f"Perceiver step, {tokeniser.slots} patches against {side**2:,} pixels",
        training_step(pooled, [(from_patches, labels)]),
        training_step(dense, [(from_pixels, labels[:DENSE_BATCH])] * (BATCH // DENSE_BATCH)),
        check,
        target=20,
        peer_name="dense",
    )


def letters():
    """Each fold's embedder is fitted anew, without labels and without the fold's shapes."""
    buildings = geopandas.read_parquet(data_file("shapes/building_letters.parquet"))
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for normalize in (("position", "size", "rotation"), ("position", "size")):
        forms = gv.MPPEncoder(normalize=normalize, crs="planar")
        for name, steps in {"ShapeEmbedder": [gv.nn.ShapeEmbedder(forms)], "PCA": [forms, PCA(32)]}.items():
            model = make_pipeline(*steps, StandardScaler(), LogisticRegression(max_iter=1000))
            start = time.process_time()
            accuracy = cross_val_score(model, buildings[["geometry"]], buildings["label"], cv=folds).mean()
            target = " (target 97%)" if name == "ShapeEmbedder" and "rotation" in normalize else ""
            print(
                f"Letters, normalised {', '.join(normalize)}; {name}, 32 numbers: {accuracy:.1%}{target}, "
                f"{(time.process_time() - start) / 5:.1f} CPU s a fold",
                flush=True,
            )


def one_fold(name):
    table = samples()
    X, held, model = table[["x", "y"]], table["block_fold"] == 0, NETWORKS[name].build()
    start = time.process_time()
    model.fit(X[~held], table["label"][~held])
    fitted = time.process_time()
    model.predict(X[held])
    rate = held.sum() / (time.process_time() - fitted)
    print(f"{name}: fit in {fitted - start:.0f} CPU s, then {rate:,.0f} predictions a CPU second")


def cost():
    """The first block fold of Malta, from the start of a new process."""
    for name in TIMED:
        seconds, peak = in_new_process("-c", f"import benchmarks.bench_networks as b; b.one_fold({name!r})")
        print(
            f"{name}: {seconds:.0f} s in all (target 600), {peak:.2f} GB at the peak (target 4)", flush=True
        )


PARTS = {"sparse": sparse, "letters": letters, "cost": cost}


def main(names=()):
    if unknown := set(names) - set(PARTS):
        sys.exit(f"No part is named {', '.join(sorted(unknown))}. Choose from {', '.join(PARTS)}.")
    for name in names or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
