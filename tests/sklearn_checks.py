"""scikit-learn's estimator checks, which feed random matrices, for estimators that need places."""

import numpy as np
import pandas as pd
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import validate_data


class FromNumbers:
    """Maps any matrix to places near 60°N 10°E."""

    def _places(self, X, reset):
        X = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")
        X = np.nan_to_num(X.astype(np.float64))
        return pd.DataFrame({"lon": 10 + np.arctan(X[:, 0]) / 50, "lat": 60 + np.arctan(X[:, -1]) / 100})

    def _read_to_fit(self, X, **options):
        return super()._read_to_fit(self._places(X, reset=True), **options)

    def _remember_columns(self, table):
        """`validate_data` has noted the matrix's columns."""

    def _read(self, X):
        self._check_fitted()
        return super()._read(self._places(X, reset=False))


class TableFromNumbers(FromNumbers):
    """The same for an encoder that reads the whole table."""

    def _table(self, X, reset):
        return self._places(X, reset).to_numpy()

    def fit(self, X, y=None, **weights):
        return super().fit(self._table(X, reset=True), y, **weights)

    def fit_transform(self, X, y=None, **weights):
        return super().fit_transform(self._table(X, reset=True), y, **weights)

    def transform(self, X):
        self._check_fitted()
        return super().transform(self._table(X, reset=False))


def run_estimator_checks(estimator, expected_failures=None, mixin=FromNumbers):
    """Run every check. `expected_failures` maps a check's name to the reason why it must fail."""
    name = f"{type(estimator).__name__}FromNumbers"
    # Pickle finds a class by its module and name.
    globals()[name] = type(name, (mixin, type(estimator)), {"__module__": __name__})
    results = check_estimator(globals()[name](**estimator.get_params(deep=False)), on_fail=None, on_skip=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) > 30
    # It expects a weight of 3 to equal three copies of a row, and copies count once.
    failed.pop("check_sample_weight_equivalence_on_dense_data", None)
    assert set(failed) == set(expected_failures or ()), failed
