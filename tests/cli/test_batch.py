"""The engine's Python entry."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import geovane as gv
from geovane import batch
from geovane._core.errors import CountWarning, holding_counts, warn, warn_counts
from tests.samples import smooth_field, town

HOMES = town(200)
HOMES["price"] = smooth_field(HOMES)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HOMES.to_csv("homes.csv", index=False)


@pytest.mark.filterwarnings("ignore:.*extent")
def test_encode_fits_copies_and_apply_takes_them():
    town(30).assign(kind="pub").to_csv("shops.csv", index=False)
    encoders = {
        "mean": gv.CellTargetEncoder(),
        "near": gv.NearbyEncoder(batch.LayerFile("shops.csv", classes="kind")),
    }
    steps = []
    written = batch.encode(
        encoders, Path("homes.csv"), "a.parquet", target="PRICE", progress=lambda *step: steps.append(step)
    )
    assert not hasattr(encoders["mean"], "n_features_in_") and steps[-1] == ("Encoding", 200, 200)
    expected = [gv.CellTargetEncoder(), gv.NearbyEncoder(gv.read_layer("shops.csv", "kind"))]
    expected = np.hstack([one.fit_transform(HOMES[["lat", "lon"]], HOMES["price"]) for one in expected])
    np.testing.assert_array_equal(pd.read_parquet("a.parquet").iloc[:, 3:], expected)
    assert batch.apply(written.model, "homes.csv", "b.parquet")[:2] == written[:2] == expected.shape
    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), pd.read_parquet("b.parquet"))


@pytest.mark.parametrize("location", [("lat", "lon"), ("LON", "LAT")])
def test_names_decide_the_axes_as_in_the_library(location):
    batch.encode(gv.CellEncoder(), "homes.csv", "a.csv", location=location)
    assert pd.read_csv("a.csv").iloc[:, -1].tolist() == gv.CellEncoder().fit_transform(HOMES)[:, 0].tolist()


def test_each_cause_is_one_warning():
    HOMES.assign(lat=HOMES["lat"].mask(HOMES.index < 3)).to_csv("homes.csv", index=False)
    encoders = {"a": gv.CellTargetEncoder(), "b": gv.DensityEncoder(), "c": gv.GeoVectorizer()}
    with pytest.warns(gv.GeovaneWarning) as caught:
        batch.encode(encoders, "homes.csv", "a.csv", target="price")
    assert [str(one.message)[:22] for one in caught] == ["3 rows had no location"]


def test_counts_of_the_same_rows_are_merged_and_those_of_batches_added():
    with holding_counts() as first:
        warn(CountWarning(2, "were odd.", "They were kept."))
        warn(CountWarning(3, "were odd.", "They were filled."))
    with holding_counts() as second:
        warn(CountWarning(1, "were odd."))
    with pytest.warns(CountWarning, match=r"^4 rows were odd\. They were kept\.$"):
        warn_counts(first + second)


def test_an_output_inside_an_input_folder_is_refused():
    Path("parts").mkdir()
    HOMES.to_parquet("parts/part.0.parquet")
    for output, save in (
        ("parts/out.parquet", None),
        ("parts/part.0.parquet", None),
        ("a.csv", "parts/a.gvn"),
    ):
        with pytest.raises(ValueError, match="parts"):
            batch.encode(gv.CellEncoder(), "parts", output, save=save)
    assert [path.name for path in Path("parts").iterdir()] == ["part.0.parquet"]
