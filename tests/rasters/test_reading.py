import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import rasterio
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import geovane as gv
from geovane.layers.binding import layers_of, with_rasters
from tests.rasters.files import CRS, at_cells, encode, write

RAMP = np.arange(12, dtype="uint8").reshape(3, 4)
TOP_ROW = at_cells(np.arange(4) + 0.5, [0.5] * 4)
VRT = """<VRTDataset rasterXSize="4" rasterYSize="3"><GeoTransform>0,1,0,3,0,-1</GeoTransform>
<VRTRasterBand dataType="Byte" band="1"><SimpleSource><SourceFilename>{}</SourceFilename></SimpleSource>
</VRTRasterBand></VRTDataset>"""


def test_several_files_keep_their_own_grids_and_get_names(tmp_path):
    fine = write(tmp_path / "fine.tif", [RAMP, RAMP * 2], names=["red", ""])
    coarse = write(tmp_path / "rain.TIF", [[5.0]], 1, (14.5, 48), crs="EPSG:4326")
    raster = gv.read_raster([coarse, fine])
    assert repr(raster) == "<Raster of 3 bands: rain, red, fine_2>" and raster.grid.cell == 10
    assert encode(raster, TOP_ROW).iloc[3].tolist() == [5, 3, 6]
    assert encode(raster.select("fine_2", "rain"), TOP_ROW).iloc[3].to_dict() == {"fine_2": 6, "rain": 5}
    assert gv.read_raster(fine, names=["a", "b"], categorical="b").categorical == ("b",)


@pytest.mark.filterwarnings("ignore:.*off a raster")
@pytest.mark.parametrize("gap", ["nodata", "float", "extreme", "mask", "sidecar", "alpha"])
def test_gaps_scale_and_offset(tmp_path, gap):
    path, valid = tmp_path / "v.tif", RAMP != 1
    if gap == "float":
        write(path, np.where(valid, RAMP, -9999.9).astype("float32"), nodata=-9999.9)
    elif gap == "extreme":
        write(path, np.where(valid, RAMP, np.finfo("float32").min).astype("float32"), nodata=-3.4e38)
    elif gap == "alpha":
        write(path, [RAMP, (255 * valid).astype("uint8")], alpha="yes")
    else:
        write(path, RAMP, nodata=1 if gap == "nodata" else None)
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=gap == "mask"), rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [0.5] * dataset.count, [100] * dataset.count
        if gap in ("mask", "sidecar"):
            dataset.write_mask(valid)
    found = encode(path, TOP_ROW, 4)
    np.testing.assert_allclose(found, np.transpose([[100, np.nan, 101, 101.5]] * 2))


def test_a_legends_colours_mean_classes_and_a_ramps_do_not(tmp_path):
    tables = {
        (): {value: (255 - 2 * value, 200 - value, 90) for value in range(100)},
        ("v",): {10: (0, 100, 0), 20: (255, 187, 34), 30: (255, 255, 76), 40: (240, 150, 255)},
    }
    for expected, colours in tables.items():
        with rasterio.open(write(tmp_path / "v.tif", RAMP), "r+") as dataset:
            dataset.write_colormap(1, colours)
        assert gv.read_raster(tmp_path / "v.tif").categorical == expected


def test_nothing_but_the_suffixs_format_is_opened(tmp_path):
    other = write(tmp_path / "other.tif", RAMP)
    for name, message in {
        "a.tif": "another format",
        "a.vrt": "not a raster that",
        "a.asc": "another",
    }.items():
        (tmp_path / name).write_text(VRT.format(other))
        with pytest.raises(ValueError, match=message):
            gv.read_raster(tmp_path / name, crs=CRS)
    for suffix in "msk", "OVR":
        (tmp_path / f"{suffix}.tif.{suffix}").write_text(VRT.format(other))
        with pytest.raises(ValueError, match="is no TIFF"):
            gv.read_raster(write(tmp_path / f"{suffix}.tif", RAMP))


def test_bad_files_are_explained(tmp_path):
    path = tmp_path / "v.tif"
    with pytest.raises(FileNotFoundError):
        gv.read_raster(path)
    for crs in None, 'LOCAL_CS["ETRS89 / LAEA",UNIT["metre",1]]':
        with pytest.raises(ValueError, match="names no CRS"):
            gv.read_raster(write(path, RAMP, crs=crs))
        raster = gv.read_raster(path, crs=CRS)
        assert encode(raster, TOP_ROW)["v"].tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match="Several bands are called 'v'"):
        gv.read_raster([path, path], crs=CRS)
    write(path, RAMP.T)
    with pytest.raises(ValueError, match="has changed"):
        encode(raster, TOP_ROW)
    with pytest.raises(ValueError, match=r"amounts such as 0\.5"):
        encode(gv.read_raster(write(path, RAMP / 2), categorical=True), TOP_ROW)


def test_a_saved_model_holds_no_path_and_takes_its_bands_again_by_name(tmp_path):
    raster = gv.read_raster(
        write(tmp_path / "secret.tif", [RAMP, RAMP % 2], names=["a", "b"]), categorical="b"
    )
    model = make_pipeline(gv.RasterEncoder(raster, 15, crs=CRS), Ridge()).fit(TOP_ROW, [1, 2, 4, 8.5])
    expected = model.predict(TOP_ROW)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(TOP_ROW), expected)
    assert layers_of(clone(model)) == [raster]

    gv.save(model, tmp_path / "model.gvn")
    with zipfile.ZipFile(tmp_path / "model.gvn") as archive:
        assert not any(b"secret" in archive.read(name) for name in archive.namelist())
    loaded = gv.load(tmp_path / "model.gvn")
    apart = [
        gv.read_raster(write(tmp_path / f"{name}.tif", values))
        for name, values in [("b", RAMP % 2), ("a", RAMP)]
    ]
    np.testing.assert_array_equal(with_rasters(loaded, apart).predict(TOP_ROW), expected)
    with pytest.raises(ValueError, match=r"needs the raster bands 'a', 'b'.*layers="):
        loaded.predict(TOP_ROW)
    np.testing.assert_array_equal(loaded.set_params(rasterencoder__raster=raster).predict(TOP_ROW), expected)
    for message, given in {
        "'a' is missing from those given, which hold 'b'": apart[0],
        "'a' held amounts, and now holds classes": [
            apart[0],
            gv.read_raster(tmp_path / "a.tif", categorical=True),
        ],
        "'b' is in several": [raster, apart[0]],
    }.items():
        with pytest.raises(ValueError, match=message):
            with_rasters(loaded, given)


def test_rasterio_is_needed_only_to_read():
    code = (
        "import sys; sys.modules['rasterio'] = None; import geovane as gv\n"
        "gv.RasterEncoder, gv.Raster, gv.GeoVectorizer; gv.read_raster('a.tif')"
    )
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "needs geovane's 'raster' extra" in error.splitlines()[-1]


def test_a_cluster_fits_and_encodes_as_one_machine_does(tmp_path):
    distributed, frames = pytest.importorskip("distributed"), pytest.importorskip("dask.dataframe")
    raster = gv.read_raster(write(tmp_path / "v.tif", [RAMP, RAMP % 3], names=["a", "b"]), categorical="b")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None):
        encoder = gv.RasterEncoder(raster, 15, crs=CRS)
        found = gv.distributed.fit_transform(encoder, frames.from_pandas(TOP_ROW, 2)).compute()
    np.testing.assert_array_equal(found, encode(raster, TOP_ROW, 15))
