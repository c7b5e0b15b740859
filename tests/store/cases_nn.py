"""The networks, at their smallest."""

import pytest

import geovane as gv
from tests.store.cases import GRADE, HOMES, case, surroundings
from tests.store.cases_rasters import terrain


@case
def networks():
    pytest.importorskip("torch")
    layer, small = surroundings(), {"width": 4, "max_epochs": 2, "device": "cpu"}
    encoders = (
        gv.GSCMEncoder(layer),
        gv.ChannelEncoder(layer, pixel=80),
        gv.nn.ObjectEncoder(layer, n_objects=4),
    )
    kinds = gv.nn.MLPMixerClassifier, gv.nn.PerceiverClassifier
    classifiers = [
        kind(encoder, depth=1, **small).fit(HOMES, GRADE) for kind in kinds for encoder in encoders
    ]
    return [*classifiers, gv.nn.ShapeEmbedder(gv.MPPEncoder(n_references=9), 2, **small).fit(HOMES)]


@case
def networks_with_bands():
    pytest.importorskip("torch")
    small = {"width": 4, "depth": 1, "max_epochs": 2, "device": "cpu", "rasters": terrain().select("height")}
    networks = (
        gv.nn.MLPMixerClassifier(gv.GSCMEncoder(surroundings()), **small),
        gv.nn.PerceiverClassifier(gv.nn.ObjectEncoder(surroundings(), n_objects=4), **small),
    )
    return [network.fit(HOMES, GRADE) for network in networks]
