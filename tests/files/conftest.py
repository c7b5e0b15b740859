import numpy as np
import pandas as pd
import pytest

from tests.cli.running import run


@pytest.fixture
def homes():
    rng = np.random.default_rng(0)
    lat, lon = rng.uniform((48.1, 11.5), (48.2, 11.6), (60, 2)).round(5).T
    return pd.DataFrame({"lat": lat, "lon": lon, "price": rng.normal(500, 50, 60).round(2)})


@pytest.fixture
def encode(tmp_path):
    """Run `encode` on a file, or on a table saved as CSV. Gives the output's path and what was said."""

    def encode(source, options="-f coordinates", to="out.parquet", status=0):
        if isinstance(source, pd.DataFrame):
            source.to_csv(source := tmp_path / "table.csv", index=False)
        return tmp_path / to, run(f"encode {source} {options} -o {tmp_path / to}", status)

    return encode
