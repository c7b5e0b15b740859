import json
import os
import socket
import ssl
from pathlib import Path

import dask.dataframe as dd
import geopandas
import numpy as np
import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

import geovane as gv
from geovane.batch.cluster import connect
from geovane.distributed import parquet
from tests.cli.running import run
from tests.distributed.tables import assert_same, at_one_place, shuffled
from tests.samples import smooth_field, town

RIDES = shuffled(town(900, lon=180), at_one_place(30, 180)).reset_index(drop=True)
RIDES = RIDES.assign(id=range(930), fare=smooth_field(RIDES).mask(RIDES.index % 9 == 0), zip="02134")
RIDES.loc[[5, 700], "lat"] = np.nan
FEATURES = "--target fare -f density:radius=300 -f cell-target:level=6,stats=mean,max -f coordinates -f cell"


@pytest.fixture(autouse=True)
def rides(tmp_path, monkeypatch):
    """A folder with an empty part, a part 10 that comes last, and a row group that makes two pieces."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parquet, "PIECE_ROWS", 400)
    write_parts(RIDES, "rides")


def write_parts(table, folder):
    os.mkdir(folder)
    for name, rows in {0: table[:0], 2: table[:600], 10: table[600:]}.items():
        rows.to_parquet(f"{folder}/part.{name}.parquet", index=False)


def assert_as_one_machine(command, cluster, output="out"):
    alone = run(f"{command} -o alone.parquet")
    said = run(f"{command} -o {output} --scheduler {cluster.address}")
    assert_same(pd.read_parquet(output), pd.read_parquet("alone.parquet"))
    warnings = [[line for line in text.splitlines() if "Warning" in line] for text in (said, alone)]
    assert warnings[0] == warnings[1]
    return said


def test_encode_and_apply_give_what_one_machine_gives(cluster):
    said = assert_as_one_machine(f"encode rides {FEATURES} --save a.gvn", cluster)
    assert "Warning: 2 rows had no location" in said
    assert sorted(os.listdir("out")) == ["_SUCCESS", *(f"part-0000{n}.parquet" for n in range(3))]
    run(f"encode rides {FEATURES} --save alone.gvn -o alone.parquet")
    run("apply alone.gvn rides -o wanted.parquet")
    assert_as_one_machine("apply a.gvn rides", cluster)  # Which replaces the earlier folder.
    assert_same(pd.read_parquet("out"), pd.read_parquet("wanted.parquet"))
    assert not list(Path().glob(".geovane-*"))


def test_urls_text_targets_and_one_encoder(cluster, tmp_path):
    write_parts(RIDES.assign(fare=RIDES["fare"].map("${:,.2f}".format, na_action="ignore")), "typed")
    run("encode typed --target FARE -f cell-target -o alone.parquet")
    urls = f"{(tmp_path / 'typed').as_uri()} -o {(tmp_path / 'out').as_uri()}"
    run(f"encode {urls} --target FARE -f cell-target --scheduler {cluster.address}")
    assert_same(pd.read_parquet("out"), pd.read_parquet("alone.parquet"))


def test_geoparquet_with_a_folder_as_the_layer(cluster):
    def points(table):
        shapes = geopandas.points_from_xy(table["lon"], table["lat"], crs=4326)
        return geopandas.GeoDataFrame(table.drop(columns=["lon", "lat"]), geometry=shapes).to_crs(25832)

    write_parts(points(town(700)), "homes")
    write_parts(points(town(900, spread=0.05, seed=1).assign(kind=list("abc") * 300)), "shops")
    assert_as_one_machine(
        "encode homes -f nearby:radius=300 --layer shops:classes=kind --save a.gvn", cluster
    )
    assert gv.read_table("out").crs == 25832
    assert len(gv.load("a.gvn").layer) == 900


def test_a_table_with_no_rows(cluster):
    gv.save(gv.DensityEncoder().fit(town(9)), "a.gvn")
    assert "Wrote 0 rows" in assert_as_one_machine("apply a.gvn rides/part.0.parquet", cluster)


@pytest.mark.parametrize("command", ["encode bad -f density", "encode bad -f cell", "apply a.gvn bad"])
def test_a_faulty_row_is_numbered_in_the_whole_table(cluster, command):
    gv.save(gv.DensityEncoder().fit(town(9)), "a.gvn")
    write_parts(RIDES.assign(lat=RIDES["lat"].mask(RIDES.index == 850, 91.5)), "bad")
    said = run(f"{command} -o out --scheduler {cluster.address}", status=1)
    assert "Error: Row 851 of bad (counting from 1) has longitude" in said
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rides -o out", "GeoVectorizer can't be fitted on a cluster yet"),
        ("rides -o out.csv -f cell", "writes a folder of Parquet"),
        ("rides -o rides/out -f cell", "one holds the other"),
        ("rides -o . -f cell", "one holds the other"),
        ("rides -o mine -f cell", "not a folder of features that geovane wrote"),
        ("rides -o out -f cell --target fair", "Did you mean 'fare'"),
        ("mine/a.csv -o out -f cell", "reads a Parquet file or a folder"),
        ("nowhere -o out -f cell", "No such file"),
    ],
)
def test_refusals_come_before_any_work(arguments, message, monkeypatch):
    monkeypatch.setattr("geovane.batch.cluster.connect", None)
    os.mkdir("mine")
    RIDES.to_csv("mine/a.csv")
    assert message in run(f"encode {arguments} --scheduler local", status=1)
    assert sorted(os.listdir()) == ["mine", "rides"]


def say_hello_without_keys(port):
    anyone = ssl.create_default_context()
    anyone.check_hostname, anyone.verify_mode = False, ssl.CERT_NONE
    with anyone.wrap_socket(socket.create_connection(("127.0.0.1", port), timeout=5)) as connection:
        if not connection.recv(1):  # Dask greets whoever it lets in.
            raise ConnectionResetError


def test_a_local_cluster_listens_only_on_loopback_and_wants_its_own_keys():
    with connect("local", 1) as client:
        assert list(client.nthreads().values()) == [1]
        processes = map(psutil.Process, [os.getpid(), *client.run(os.getpid).values()])
        sockets = [one for process in processes for one in process.net_connections("inet")]
        addresses = [client.scheduler.address, *client.run(lambda dask_worker: dask_worker.nanny).values()]
        for address in [*addresses, *client.nthreads()]:
            assert address.startswith("tls://127.0.0.1:")
            with pytest.raises(OSError):
                say_hello_without_keys(int(address.rpartition(":")[2]))
    assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_apply_on_the_training_table_gives_what_encode_gave(cluster):
    rng = np.random.default_rng(0)
    visits = town(20).iloc[rng.integers(0, 20, 900)].assign(spent=rng.normal(size=900)).reset_index(drop=True)
    write_parts(visits, "visits")
    run("encode visits -o a.parquet --target spent -f cell-target -f neighbors --save a.gvn")
    run(f"apply a.gvn visits -o out --scheduler {cluster.address}")
    expected = pd.read_parquet("a.parquet")
    assert_same(pd.read_parquet("out"), expected)
    with connect(cluster.address):
        lazily = gv.distributed.transform(gv.load("a.gvn"), dd.from_pandas(visits, 3)).compute()
    np.testing.assert_array_equal(lazily, expected.iloc[:, 3:])


def test_groups_and_copies_that_differ_in_a_column(cluster):
    joined = shuffled(RIDES, RIDES.assign(zip="10001")).assign(driver=lambda rows: rows["id"] % 7)
    write_parts(joined.reset_index(drop=True), "joined")
    for option in ("", "--groups DRIVER"):
        assert_as_one_machine(f"encode joined --target fare -f cell-target:level=6 {option}", cluster)


def test_what_dask_and_geoparquet_add_is_not_the_users_and_hive_keys_are(cluster):
    places = town(60).assign(zip=["02134", "10001"] * 30)
    shapes = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy(places["lon"], places["lat"], crs=4326))
    for code, part in shapes.rename_axis("__null_dask_index__").groupby(places["zip"].to_numpy()):
        os.makedirs(f"hive/zip={code}")
        part.to_parquet(f"hive/zip={code}/part.0.parquet", index=True, write_covering_bbox=True)
    Path("hive/README.md").write_text("Homes")
    assert_as_one_machine("encode hive -f density", cluster)
    written = gv.read_table("out")
    assert written.columns[:-1].tolist() == ["geometry", "zip"] and set(written["zip"]) == {"02134", "10001"}
    for path in Path("out").glob("*.parquet"):
        assert (
            json.loads(pq.read_schema(path).metadata[b"geo"])["columns"]["geometry"]
            .keys()
            .isdisjoint({"bbox", "covering"})
        )
    os.mkdir("hive/_delta_log")
    assert "Delta" in run(f"encode hive -f cell -o out --scheduler {cluster.address}", status=1)


def test_a_full_disk_on_a_worker_leaves_the_earlier_folder(cluster):
    resource = pytest.importorskip("resource")
    run(command := f"encode rides -f cell -o out --scheduler {cluster.address}")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with connect(cluster.address) as client:
        client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, limits[1]))
        try:
            run(command, status=1)
        finally:
            client.run(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
