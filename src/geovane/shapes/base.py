"""What the encoders with a `region` share."""

from typing import Any

from geovane._core.base import GeoEncoder
from geovane._core.errors import GeovaneWarning, warn
from geovane._core.inputs.reader import Rows

_NEGLIGIBLE = 1e-9
_FEWEST_TO_JUDGE = 10  # A few shapes may well lie outside a region that is right.


class RegionEncoder(GeoEncoder):
    """An encoder of shapes against points or tiles that cover `region`, or else the fitted data."""

    region: Any

    @property
    def _placed_by_user(self) -> bool:
        return self.region is not None

    def _read_to_fit(self, X: Any, *, planar_without_crs: bool = False) -> Rows:
        return super()._read_to_fit(X, planar_without_crs=self.region is not None)

    def _fit_transform(self, rows: Rows, y: Any) -> Any:
        features = super()._fit_transform(rows, y)
        # The first rows nearly always settle it, which saves a pass over the rest.
        parts = features[:_FEWEST_TO_JUDGE], features
        if (
            self._placed_by_user
            and len(rows) >= _FEWEST_TO_JUDGE
            and all(part.max() < _NEGLIGIBLE for part in parts)
        ):
            warn(
                GeovaneWarning(
                    f"None of the {len(rows):,} rows is near the region or the reference points, so every "
                    "feature is 0. Check their CRS, and that x, or longitude, comes first."
                )
            )
        return features
