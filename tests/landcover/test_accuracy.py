import numpy as np
import pytest

from geovane.landcover.accuracy import StratifiedSample


def test_the_worked_example_of_olofsson_and_others():
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    mapped, labelled = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    sample = StratifiedSample(mapped, np.full(640, 0.09), np.array([200_000, 150_000, 3_200_000, 6_450_000]))
    classes = [sample.of_class(labelled == one, mapped == one) for one in range(4)]
    hectares = [(21_158, 6158), (11_686, 3756), (285_770, 15_510), (581_386, 16_282)]
    np.testing.assert_allclose([one.labelled_area for one in classes], hectares, atol=1)
    users = [(0.88, 0.07), (0.73, 0.10), (0.93, 0.04), (0.96, 0.02)]
    np.testing.assert_allclose([one.users for one in classes], users, atol=0.005)
    assert classes[0].producers == pytest.approx((0.75, 0.21), abs=0.005)
    assert sample.share(labelled == mapped, mapped >= 0) == pytest.approx((0.95, 0.02), abs=0.005)


def test_intervals_cover_the_truth_when_the_strata_are_the_labels():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [30_000, 8000, 2000])
    mapped = np.where(rng.random(len(labels)) < 0.7, labels, rng.integers(3, size=len(labels)))
    truth = np.array(
        [(mapped == 1).sum(), (labels[mapped == 1] == 1).mean(), (mapped[labels == 1] == 1).mean()]
    )
    covered = []
    for _ in range(300):
        drawn = np.concatenate([rng.choice(np.flatnonzero(labels == one), 300) for one in range(3)])
        sample = StratifiedSample(labels[drawn], np.ones(900), np.bincount(labels))
        values, margins = np.transpose(sample.of_class(labels[drawn] == 1, mapped[drawn] == 1)[1:])
        covered.append(np.abs(values - truth) <= margins)
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.035)
