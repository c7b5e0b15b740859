import geovane as gv
from tests.store.cases import case


@case
def forward_split():
    """`area` serves as the time."""
    return gv.ForwardSplit(2, "area", gap=1, areas=gv.SpatialKFold(2, block="1 km"))
