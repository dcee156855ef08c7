"""The cross-validated linear classifier of the extrinsic scores."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from fastvec._utils.imports import import_extra
from fastvec._utils.threads import resolve_workers
from fastvec._utils.validation import validate_float, validate_int
from fastvec.evaluate.scores import compute_wilson_interval
from fastvec.vectors.protocols import Matrix


@dataclass(frozen=True)
class CrossValidation:
    """The `accuracy`, its 95% Wilson `interval`, and each row's out-of-fold label (`predictions`)."""

    accuracy: float
    interval: tuple[float, float]
    predictions: np.ndarray


def cross_validate(
    features: Matrix,
    labels: Sequence[Hashable] | np.ndarray,
    *,
    folds: int = 10,
    penalty: float = 1.0,
    seed: int = 1,
    workers: int | None = None,
) -> CrossValidation:
    """Cross-validate logistic regression over shuffled, stratified folds.

    Parameters
    ----------
    features : array or sparse array of shape (rows, features)
        Dense features are standardized on each training split, so their scale has no effect.
    labels : sequence
        The class of each row.
    folds : int, default 10
        The number of folds.
    penalty : float, default 1.0
        The L2 penalty, which is the inverse of scikit-learn's `C`.
    seed : int, default 1
        The seed of the shuffle.
    workers : int, optional
        The number of threads. By default, all cores.

    Returns
    -------
    CrossValidation

    Raises
    ------
    ValueError
        If there are fewer than two classes, or a class has fewer rows than `folds`.
    """
    import_extra("sklearn", "sklearn")
    from joblib import parallel_config
    from scipy.sparse import issparse
    from sklearn import linear_model, model_selection, pipeline, preprocessing
    from threadpoolctl import threadpool_limits

    folds, penalty = validate_int("folds", folds, 2), validate_float("penalty", penalty, 0, above=True)
    classes, targets, counts = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
    if len(classes) < 2:
        raise ValueError(f"classification needs at least 2 distinct labels, not {len(classes)}")
    if counts.min() < folds:
        rarest = str(classes[counts.argmin()])[:40]
        raise ValueError(f"the label {rarest!r} has {counts.min()} text(s), too few for {folds} folds")
    scaler = None if issparse(features) else preprocessing.StandardScaler()
    # Equals C=1 / penalty, a parameter that scikit-learn 1.10 deprecates.
    weights = dict.fromkeys(range(len(classes)), 1 / penalty)
    classifier = linear_model.LogisticRegression(class_weight=weights, max_iter=1000)
    model = pipeline.make_pipeline(scaler, classifier)
    splitter = model_selection.StratifiedKFold(folds, shuffle=True, random_state=seed)
    with threadpool_limits(1), parallel_config("threading", n_jobs=min(folds, resolve_workers(workers))):
        predicted = model_selection.cross_val_predict(model, features, targets, cv=splitter)
    accuracy = float((predicted == targets).mean())
    return CrossValidation(accuracy, compute_wilson_interval(accuracy, len(targets)), classes[predicted])
