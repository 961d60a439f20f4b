"""What scikit-learn's predictors, and the wrappers around them, compute."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec.core.activations import Activation
from nnspec.core.build import Value
from nnspec.core.columns import Label
from nnspec.formats.sklearn.common import Conversion, fitted, is_a, refusal
from nnspec.formats.sklearn.transformers import inverse_transform, transform


@dataclass(frozen=True)
class Prediction:
    outputs: Value
    method: str = "predict"
    """The estimator's method that gives these outputs. Of two probabilities they are only the second."""
    classes: tuple[Label, ...] = ()
    cutoff: float | None = None
    decision: Value | None = None
    """Its decision function, if it has one."""


def predict(job: Conversion, estimator: Any, x: Value) -> Prediction:
    for kind, convert in _ESTIMATORS.items():
        if is_a(estimator, kind):
            return convert(job, estimator, x)
    raise refusal(estimator, "is not an MLP, a linear model or a combination of those that nnspec can hold")


def _pipeline(job: Conversion, pipeline: Any, x: Value) -> Prediction:
    for _, step in pipeline.steps[:-1]:
        x = transform(job, step, x)
    return predict(job, pipeline.steps[-1][1], x)


def _mlp(job: Conversion, mlp: Any, x: Value) -> Prediction:
    kernels = fitted(mlp, "coefs_")
    job.float32 |= kernels[0].dtype == np.float32
    for index, (kernel, bias) in enumerate(zip(kernels, mlp.intercepts_, strict=True), 1):
        function = mlp.activation if index < len(kernels) else mlp.out_activation_
        x = job.builder.dense(x, kernel.T, bias)
        x = job.builder.activation(x, "sigmoid" if function == "logistic" else function)
    if not is_a(mlp, "MLPClassifier"):
        return Prediction(x)
    # With several labels to a row, each output is the probability of one of them, and none wins.
    has_winner = mlp.out_activation_ == "softmax" or mlp.n_outputs_ == 1
    return Prediction(x, "predict_proba", tuple(mlp.classes_.tolist()) if has_winner else ())


def _linear(job: Conversion, model: Any, x: Value) -> Prediction:
    weights = fitted(model, "coef_")
    weights = np.atleast_2d(weights.toarray() if hasattr(weights, "toarray") else weights)
    job.float32 |= weights.dtype == np.float32
    x = job.builder.standardise(x, model._x_mean) if is_a(model, "PLSRegression") else x
    y = job.builder.dense(x, weights, model.intercept_)
    if is_a(model, "_GeneralizedLinearRegressor") and is_a(model._base_loss.link, "LogLink"):
        y = job.builder.activation(y, "exp")
    return Prediction(y)


def _linear_classifier(job: Conversion, model: Any, x: Value) -> Prediction:
    y, classes = _linear(job, model, x).outputs, tuple(model.classes_.tolist())
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        return Prediction(y, "decision_function")
    if not hasattr(model, "predict_proba") or getattr(model, "loss", "log_loss") != "log_loss":
        return Prediction(y, "decision_function", classes, 0.0 if len(y) == 1 else None, decision=y)
    one_against_rest = is_a(model, "SGDClassifier") or getattr(model, "multi_class", "") == "ovr"
    one_against_rest |= getattr(model, "solver", "") == "liblinear"
    functions = ["sigmoid"] if len(y) == 1 else ["sigmoid", "simplemax"] if one_against_rest else ["softmax"]
    return Prediction(job.builder.activation(y, functions), "predict_proba", classes, decision=y)


def _transformed_target(job: Conversion, model: Any, x: Value) -> Prediction:
    y = predict(job, fitted(model, "regressor_"), x).outputs
    return Prediction(inverse_transform(job, model.transformer_, y))


def _thresholded(job: Conversion, model: Any, x: Value) -> Prediction:
    """The positive class wins where its score is at least the threshold."""
    inner = predict(job, getattr(model, "estimator_", model.estimator), x)
    if len(inner.outputs) != 1 or not inner.classes:
        raise refusal(model, "holds no classifier of two classes")
    has_probability = inner.method == "predict_proba"
    on_probability = has_probability and model.response_method != "decision_function"
    if not on_probability and model.response_method != "decision_function" and hasattr(model, "predict_proba"):
        raise refusal(model, "sets its threshold on a probability that nnspec does not compute")
    if is_a(model, "FixedThresholdClassifier"):
        positive, cutoff = model.pos_label, model.threshold
        cutoff = float(cutoff) if cutoff != "auto" else 0.5 if on_probability else 0.0
    else:
        cutoff, positive = float(fitted(model, "best_threshold_")), model._curve_scorer._get_pos_label()
    is_first = positive is not None and positive == inner.classes[0]
    if is_first:
        cutoff = 1 - cutoff if on_probability else -cutoff
    if has_probability and not on_probability:
        cutoff = 0.5 + math.tanh(cutoff / 2) / 2
    # nnspec's second class needs more than the cutoff. That matters for the scores that come about without rounding.
    return replace(
        inner, cutoff=math.nextafter(cutoff, -math.inf) if cutoff in (0, 0.5, 1) and not is_first else cutoff
    )


def _voting(job: Conversion, model: Any, x: Value) -> Prediction:
    if getattr(model, "voting", "soft") != "soft":
        raise refusal(model, "counts votes", 'with voting="soft" it averages probabilities, which nnspec can hold')
    members = [predict(job, member, x) for member in fitted(model, "estimators_")]
    given = zip(model.estimators, model.weights or [1.0] * len(model.estimators), strict=True)
    return _mean(job, model, members, [weight for (_, member), weight in given if member != "drop"])


def _bagging(job: Conversion, model: Any, x: Value) -> Prediction:
    pairs = zip(fitted(model, "estimators_"), model.estimators_features_, strict=True)
    members = [predict(job, member, x[features]) for member, features in pairs]
    return _mean(job, model, members, [1.0] * len(members))


def _mean(job: Conversion, model: Any, members: list[Prediction], weights: list[float]) -> Prediction:
    classes = tuple(model.classes_.tolist()) if hasattr(model, "classes_") else ()
    method = "predict_proba" if classes else "predict"
    if any(member.method != method or len(member.classes) != len(classes) for member in members):
        raise refusal(model, "has a member that gives no probability for some class")
    shares = np.tile(np.divide(weights, np.sum(weights)), (len(members[0].outputs), 1))
    y = job.builder.one_to_one([member.outputs for member in members], shares)
    return Prediction(y, method, classes, 0.5 if len(classes) == 2 else None)


def _calibrated(job: Conversion, model: Any, x: Value) -> Prediction:
    if model.method not in ("sigmoid", "isotonic"):
        raise refusal(model, f"calibrates by the method {model.method}", "nnspec reads sigmoid and isotonic")
    members = []
    for member in fitted(model, "calibrated_classifiers_"):
        inner = predict(job, member.estimator, x)
        calibrate = _along_sigmoids if model.method == "sigmoid" else _along_points
        y = calibrate(job, member.calibrators, inner.decision or inner.outputs)
        members.append(Prediction(_as_shares(job, y), "predict_proba", inner.classes))
    return members[0] if len(members) == 1 else _mean(job, model, members, [1.0] * len(members))


def _along_sigmoids(job: Conversion, calibrators: list[Any], scores: Value) -> Value:
    slopes, shifts = zip(*((-line.a_, -line.b_) for line in calibrators), strict=True)
    return job.builder.activation(job.builder.affine(scores, slopes, shifts), "sigmoid")


def _along_points(job: Conversion, calibrators: list[Any], scores: Value) -> Value:
    least = 0.0 if len(scores) == 1 else 1e-30  # Where all classes get 0, scikit-learn gives them equal shares.
    curves = []
    for calibrator in calibrators:
        points = np.column_stack([calibrator.X_thresholds_, np.maximum(calibrator.y_thresholds_, least)]).tolist()
        if len(points) == 1:
            points.append([points[0][0] + 1, points[0][1]])
        curves.append(Activation("piecewise", points=points))
    return job.builder.activations(scores, curves)


def _support_vectors(job: Conversion, model: Any, x: Value) -> Prediction:
    if model.kernel != "linear":
        raise refusal(model, "has a kernel that is not linear")
    if is_a(model, "SVR", "NuSVR"):
        return _linear(job, model, x)
    if len(fitted(model, "classes_")) > 2 or hasattr(model, "predict_proba"):
        advice = "nnspec reads LinearSVC, and for probabilities CalibratedClassifierCV"
        raise refusal(model, "votes on pairs of classes, or estimates probabilities in its own way", advice)
    return _linear_classifier(job, model, x)


def _one_against_rest(job: Conversion, model: Any, x: Value) -> Prediction:
    members = [predict(job, member, x) for member in fitted(model, "estimators_")]
    y, method = job.builder.concatenate([member.outputs for member in members]), members[0].method
    if model.multilabel_:
        return Prediction(y, method)
    cutoff = members[0].cutoff if len(y) == 1 else None
    return Prediction(
        _as_shares(job, y) if method == "predict_proba" else y, method, tuple(model.classes_.tolist()), cutoff
    )


def _as_shares(job: Conversion, y: Value) -> Value:
    """Probabilities of single classes, made to sum to 1."""
    return job.builder.activation(y, "simplemax") if len(y) > 1 else y


def _stacking(job: Conversion, model: Any, x: Value) -> Prediction:
    values = []
    methods = [method for method in fitted(model, "stack_method_") if method != "drop"]
    for member, method in zip(model.estimators_, methods, strict=True):
        inner = predict(job, member, x)
        value = inner.outputs if method == inner.method else inner.decision if method == "decision_function" else None
        if value is None:
            raise refusal(model, f"reads the {method} of a {type(member).__name__}, which nnspec does not compute")
        values.append(value)
    final = predict(job, model.final_estimator_, job.builder.concatenate([*values, x] if model.passthrough else values))
    return replace(final, classes=tuple(model.classes_.tolist())) if final.classes else final


def _one_for_each_output(job: Conversion, model: Any, x: Value) -> Prediction:
    return Prediction(job.builder.concatenate([predict(job, m, x).outputs for m in fitted(model, "estimators_")]))


_ESTIMATORS: dict[str, Callable[[Conversion, Any, Value], Prediction]] = {
    "Pipeline": _pipeline,
    "BaseMultilayerPerceptron": _mlp,
    "LinearClassifierMixin": _linear_classifier,
    "LinearModel": _linear,
    "SGDRegressor": _linear,
    "PLSRegression": _linear,
    "_GeneralizedLinearRegressor": _linear,
    "TransformedTargetRegressor": _transformed_target,
    "BaseThresholdClassifier": _thresholded,
    "BaseSearchCV": lambda job, search, x: predict(job, fitted(search, "best_estimator_"), x),
    "FrozenEstimator": lambda job, frozen, x: predict(job, frozen.estimator, x),
    "RFE": lambda job, rfe, x: predict(job, fitted(rfe, "estimator_"), x[rfe.support_]),
    "CalibratedClassifierCV": _calibrated,
    "OneVsRestClassifier": _one_against_rest,
    "_BaseStacking": _stacking,
    "BaseLibSVM": _support_vectors,
    "RANSACRegressor": lambda job, ransac, x: predict(job, fitted(ransac, "estimator_"), x),
    "_BaseVoting": _voting,
    "BaseBagging": _bagging,
    "MultiOutputRegressor": _one_for_each_output,
}
