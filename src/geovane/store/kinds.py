"""What a saved file may hold. A file names kinds, never code.

geovane's classes declare their kinds with `@saved`; scikit-learn's are listed here.
"""

from collections.abc import Iterable
from importlib import import_module

from geovane._core.catalogue import SAVED, public_classes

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
# Classes that are saved whole but have no name at the top of the package.
_OTHER_HOMES = {"land-cover-model": "geovane.landcover.model"}
_NETWORKS = ("mlp-mixer-classifier", "perceiver-classifier", "object-encoder", "shape-embedder")


def import_kinds(kinds: Iterable[str]) -> None:
    """Import no more than it takes to declare the kinds of one file, given outermost first."""
    for kind in kinds:
        if kind in _OTHER_HOMES or kind in _NETWORKS:
            import_module(_OTHER_HOMES.get(kind, "geovane.nn"))
        candidates = public_classes(like=kind)
        while kind not in SAVED and kind not in SCIKIT_LEARN and next(candidates, None):
            pass


def class_of(kind: str) -> tuple[type, int] | None:
    """The class of a kind that has been imported, and the version in which it is saved."""
    if kind not in SCIKIT_LEARN:
        return SAVED.get(kind)
    module, name = SCIKIT_LEARN[kind].split(":")
    return getattr(import_module(module), name), 1


def kind_of(cls: type) -> tuple[str, int] | None:
    """The kind and version of exactly this class. A subclass may hold state that its parent doesn't."""
    named = [kind for kind, home in SCIKIT_LEARN.items() if home.endswith(f":{cls.__name__}")]
    for kind in named or SAVED:
        if (found := class_of(kind)) and found[0] is cls:
            return kind, found[1]
    return None
