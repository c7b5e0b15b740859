"""What a saved file may hold. A file names kinds, never code.

geovane's classes declare their kinds with `@saved`; scikit-learn's are listed here.
"""

import re
from functools import cache
from importlib import import_module
from pathlib import Path

from geovane._core.catalogue import SAVED

SCIKIT_LEARN = {
    "pipeline": "sklearn.pipeline:Pipeline",
    "feature-union": "sklearn.pipeline:FeatureUnion",
    "column-transformer": "sklearn.compose:ColumnTransformer",
    "passthrough": "sklearn.preprocessing:FunctionTransformer",
    "standard-scaler": "sklearn.preprocessing:StandardScaler",
    "simple-imputer": "sklearn.impute:SimpleImputer",
    "constant-regressor": "sklearn.dummy:DummyRegressor",
    "k-fold": "sklearn.model_selection:KFold",
    "linear-regression": "sklearn.linear_model:LinearRegression",
    "ridge": "sklearn.linear_model:Ridge",
    "ridge-cv": "sklearn.linear_model:RidgeCV",
    "bayesian-ridge": "sklearn.linear_model:BayesianRidge",
    "lasso": "sklearn.linear_model:Lasso",
    "lasso-cv": "sklearn.linear_model:LassoCV",
    "elastic-net": "sklearn.linear_model:ElasticNet",
    "elastic-net-cv": "sklearn.linear_model:ElasticNetCV",
    "huber-regressor": "sklearn.linear_model:HuberRegressor",
    "logistic-regression": "sklearn.linear_model:LogisticRegression",
    # These are stored unfitted only, as parameters of others. Fitted, they become "tree-regressor" and so on.
    "decision-tree-regressor": "sklearn.tree:DecisionTreeRegressor",
    "decision-tree-classifier": "sklearn.tree:DecisionTreeClassifier",
    "random-forest-regressor": "sklearn.ensemble:RandomForestRegressor",
    "random-forest-classifier": "sklearn.ensemble:RandomForestClassifier",
    "extra-trees-regressor": "sklearn.ensemble:ExtraTreesRegressor",
    "extra-trees-classifier": "sklearn.ensemble:ExtraTreesClassifier",
    "gradient-boosting-regressor": "sklearn.ensemble:GradientBoostingRegressor",
    "histogram-boosting-regressor": "sklearn.ensemble:HistGradientBoostingRegressor",
    "histogram-boosting-classifier": "sklearn.ensemble:HistGradientBoostingClassifier",
}


def class_of(kind: str) -> tuple[type, int] | None:
    """The class of a kind, and the version in which it is saved. Only its own module is imported."""
    if kind in SCIKIT_LEARN:
        module, name = SCIKIT_LEARN[kind].split(":")
        return getattr(import_module(module), name), 1
    if kind not in SAVED and kind in declared_kinds():
        import_module(declared_kinds()[kind])
    return SAVED.get(kind)


@cache
def declared_kinds() -> dict[str, str]:
    """The module that declares each of geovane's kinds. Reading the source is quicker than importing it."""
    package = Path(__file__).parents[1]
    return {
        kind.decode(): ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        )
        for path in package.rglob("*.py")
        for kind in re.findall(rb'@saved\("([\w-]+)"', path.read_bytes())
    }


def kind_of(cls: type) -> tuple[str, int] | None:
    """The kind and version of exactly this class. A subclass may hold state that its parent doesn't."""
    named = [kind for kind, home in SCIKIT_LEARN.items() if home.endswith(f":{cls.__name__}")]
    for kind in named or SAVED:
        if (found := class_of(kind)) and found[0] is cls:
            return kind, found[1]
    return None
