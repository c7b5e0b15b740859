"""The geospatial configuration matrix as tokens."""

import numpy as np
from scipy import sparse

from geovane.context.gscm import STATISTICS, GSCMEncoder
from geovane.nn.tokens import Tokeniser, bag_matrix

# Shares of the radius. The nearest object's distance matters most, so it is read at several scales.
_SCALES = np.array([0.01, 0.04, 0.12, 0.35], np.float32)
_FEATURES = len(_SCALES) + 9
# The other features tell one spot from the next better than one class from another, and at full weight
# get memorised.
_MINOR_WEIGHT = 0.1


class GSCMTokeniser(Tokeniser):
    """A word is one feature of one class. A slot is a class or else, across all classes, a feature.

    A class with no object in range has no words. Every feature fades to 0 at the radius, so that an object
    which comes into range changes little, and azimuths become vectors, so that 359° lies beside 1°.
    """

    def __init__(self, encoder: GSCMEncoder, by_class: bool) -> None:
        self.encoder, self.by_class = encoder, by_class
        classes = len(encoder.layer.names)
        self.slots = classes if by_class else _FEATURES
        self.word_classes = np.repeat(np.arange(classes), _FEATURES)

    def encode(self, x: np.ndarray, y: np.ndarray) -> sparse.csr_array:
        matrix = self.encoder._matrix(x, y).reshape(len(x), -1, len(STATISTICS))
        places, classes = np.nonzero(~np.isnan(matrix[:, :, 0]))
        distances, azimuths = np.hsplit(matrix[places, classes], 2)
        distances, azimuths = distances / self.encoder.radius_, np.radians(azimuths)
        nearness = 1 - distances[:, :1]
        vectors = np.nan_to_num(np.hstack([np.sin(azimuths), np.cos(azimuths)]))
        others = _MINOR_WEIGHT * np.hstack([1 - distances, 0.5 * nearness * vectors])
        weights = np.hstack([np.exp(-distances[:, :1] / _SCALES), others])
        entry, feature = np.nonzero(np.abs(weights) > 1e-3)
        rows = places[entry] * self.slots + (classes[entry] if self.by_class else feature)
        words = classes[entry] * _FEATURES + feature
        return bag_matrix(weights[entry, feature], rows, words, (len(x) * self.slots, self.words))
