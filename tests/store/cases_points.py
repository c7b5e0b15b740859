import geovane as gv
from tests.store.cases import GRADE, HOMES, PRICE, case, surroundings


@case
def neighbors():
    return [gv.NeighborEncoder(3, "area", cv=cv).fit(HOMES) for cv in (None, 2)]


@case
def kriging():
    return [
        gv.KrigingEncoder().fit(HOMES, GRADE),
        gv.KrigingEncoder(["area", "kind"], cv=2).fit(HOMES, PRICE),
    ]


@case
def vectorizer():
    return [gv.GeoVectorizer(surroundings()).fit(HOMES, PRICE), gv.ColumnEncoder(["area", "kind"]).fit(HOMES)]


@case
def rows_with_groups_and_time():
    """The input has no dates, so each row's area stands in for its time."""
    options = [{}, {"groups": "kind"}, {"time": "area", "gap": 2}]
    encoders = [gv.CellTargetEncoder(level=6, **more) for more in options]
    encoders += [
        gv.DensityEncoder(time="area", window=20),
        gv.NeighborEncoder(2, "area", cv=2, groups="kind"),
    ]
    return [encoder.fit(HOMES, PRICE) for encoder in encoders]
