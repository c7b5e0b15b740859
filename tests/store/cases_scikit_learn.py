"""`scikit_learn_1_7.gvn` was written under scikit-learn 1.7.2, so `make_fixtures` can't write it again.

It holds logistic regressions with each `multi_class`, for two classes and for three, and two imputers.
"""

import geovane as gv
from tests.store.cases import FIXTURES, case


@case
def linked_logistic():
    return gv.load(FIXTURES.with_name("fixtures_v2") / "scikit_learn_1_7.gvn")[:3:2]
