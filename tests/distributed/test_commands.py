import os
import socket
import ssl
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import psutil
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
