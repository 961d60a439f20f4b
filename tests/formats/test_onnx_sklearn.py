"""Real exports from skl2onnx. scikit-learn gives the expected numbers."""

import numpy as np
import pandas as pd
import pytest
from onnx_graphs import imported
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import LinearSVC

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
X = (RNG.normal(size=(60, 3)) * [1, 5, 0.2] + [3, -20, 0]).astype(np.float32)
RANKS = X[:, 1].argsort().argsort()
SMALL = {"hidden_layer_sizes": (5, 4), "max_iter": 30, "learning_rate_init": 0.05, "random_state": 0}


@pytest.mark.parametrize("zipmap", [True, False, "columns"])
@pytest.mark.parametrize("classes", [["no", "yes"], [3, 7], ["a", "b", "c"], [10, 20, 30]], ids=str)
def test_classifiers(classes, zipmap):
    model = make_pipeline(StandardScaler(), MLPClassifier(**SMALL))
    model.fit(X, np.array(classes)[RANKS * len(classes) // len(X)])
    net = imported(to_onnx(model, X, options={MLPClassifier: {"zipmap": zipmap}})).network
    assert (list(net.classes), net.precision, net.topology[-1]) == (classes, "float32", {2: 1, 3: 3}[len(classes)])
    np.testing.assert_allclose(net(X), model.predict_proba(X)[:, -net.topology[-1] :], atol=1e-4)
    assert net.classify(X).tolist() == model.predict(X).tolist()
    np.testing.assert_allclose([column.offset for column in net.inputs], model[0].mean_, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("scaler", "activation"),
    [
        (StandardScaler(), "logistic"),
        (MinMaxScaler(clip=True), "tanh"),
        (RobustScaler(), "identity"),
        (MaxAbsScaler(), "relu"),
    ],
)
def test_a_regressor_with_two_outputs(scaler, activation, dtype):
    model = make_pipeline(scaler, MLPRegressor(activation=activation, **SMALL)).fit(X.astype(dtype), X[:, [0, 2]])
    result = imported(to_onnx(model, X.astype(dtype)))
    assert (result.network.precision, result.float32) == (dtype.__name__, dtype is np.float32)
    np.testing.assert_allclose(result.network(X * 2), model.predict(X.astype(dtype) * 2), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [2, 3])
def test_several_labels_at_once_keep_their_scores(labels, zipmap):
    model = MLPClassifier(**SMALL).fit(X, (np.median(X, axis=0) < X).astype(int)[:, :labels])
    result = imported(to_onnx(model, X, options={"zipmap": zipmap}))
    np.testing.assert_allclose(result.network(X), model.predict_proba(X), atol=1e-4)
    assert result.network.classes == ()
    assert "left out" in result.notes[0]


@pytest.mark.parametrize("drop", [None, "first"])
def test_a_data_frame_with_categories_and_missing_cells(drop):
    frame = pd.DataFrame(
        {"size": X[:, 0], "colour": RNG.choice(["red", "green"], 60), "age": X[:, 1], "kind": RANKS % 3 + 5}
    )
    frame = frame.astype({"colour": object})
    frame.loc[::7, "age"] = np.nan
    columns = make_column_transformer(
        (OneHotEncoder(drop=drop), ["kind"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "size"]),
        (OneHotEncoder(drop=drop), ["colour"]),
    )
    model = make_pipeline(columns, MLPRegressor(**SMALL)).fit(frame, X[:, 2])
    net = imported(to_onnx(model, frame)).network
    assert [(c.name, c.categories) for c in net.inputs] == [
        ("size", ()),
        ("colour", ("green", "red")),
        ("age", ()),
        ("kind", (5, 6, 7)),
    ]
    np.testing.assert_allclose(net(frame)[:, 0], model.predict(frame), atol=1e-4)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler((-1, 3), clip=True)], ids=str)
def test_a_scaler_may_follow_one_hot_columns(scaler):
    frame = pd.DataFrame({"size": X[:, 0], "colour": ["red", "green", "blue", "red"] * 15})
    columns = make_column_transformer((OneHotEncoder(drop="first"), ["colour"]), remainder="passthrough")
    model = make_pipeline(columns, scaler, MLPRegressor(**SMALL)).fit(frame, X[:, 2])
    net = imported(to_onnx(model, frame)).network
    np.testing.assert_allclose(net(frame)[:, 0], model.predict(frame), atol=1e-4)


FRAME = pd.DataFrame({"size": np.exp(X[:, 0] - 3), "colour": np.array(["red", "green", "blue"] * 20, object)})
FRAME["kind"] = RANKS % 3 + 5


def columns(step, name):
    return make_column_transformer((step, [name]), (StandardScaler(), ["size"]))


def regressor():
    return MLPRegressor(**SMALL)


REGRESSORS = {
    "ordinal": [columns(OrdinalEncoder(), "colour"), regressor()],
    "ordinal of integers": [columns(OrdinalEncoder(), "kind"), regressor()],
    "target encoder": [columns(TargetEncoder(), "colour"), regressor()],
    "imputed labels": [
        columns(make_pipeline(SimpleImputer(strategy="most_frequent", missing_values=""), OneHotEncoder()), "colour"),
        regressor(),
    ],
    "box-cox": [make_column_transformer((PowerTransformer("box-cox"), ["size"])), regressor()],
    "yeo-johnson": [PowerTransformer(), regressor()],
    "pca": [StandardScaler(), PCA(2, whiten=True), regressor()],
    "selector": [SelectKBest(f_regression, k=2), StandardScaler(), regressor()],
    "normaliser": [StandardScaler(), Normalizer(), regressor()],
    "union": [make_union(StandardScaler(), PCA(1)), regressor()],
    "ridge": [Ridge()],
    "poisson": [StandardScaler(), PoissonRegressor()],
    "bagging": [StandardScaler(), BaggingRegressor(regressor(), 3, random_state=0)],
    "voting": [StandardScaler(), VotingRegressor([("a", regressor()), ("b", Ridge())], weights=np.array([1, 3]))],
    "stacking": [StandardScaler(), StackingRegressor([("a", regressor()), ("b", Ridge())], cv=2)],
}


@pytest.mark.parametrize("name", REGRESSORS)
def test_pipelines_of_regressors(name):
    model = make_pipeline(*REGRESSORS[name])
    x = X - np.float32([3, -18, 0])
    if isinstance(model[0], ColumnTransformer):
        x = FRAME[list(dict.fromkeys(["size", *model[0].transformers[0][2]]))]
    model.fit(x, X[:, 0] + 0.5)
    net = imported(to_onnx(model, x)).network
    np.testing.assert_allclose(net(x)[:, 0], model.predict(x), 1e-4, 1e-4)


@pytest.mark.parametrize("classes", [["no", "yes"], [10, 20, 30]], ids=str)
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        LinearSVC(),
        OneVsRestClassifier(LogisticRegression()),
        VotingClassifier(
            [("a", MLPClassifier(**SMALL)), ("b", LogisticRegression())], voting="soft", flatten_transform=False
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_linear_and_combined_classifiers(estimator, classes):
    model = make_pipeline(StandardScaler(), estimator).fit(X, np.array(classes)[RANKS * len(classes) // len(X)])
    options = None if hasattr(model, "predict_proba") else {"nocl": False}
    net = imported(to_onnx(model, X, options=options)).network
    want = model.predict_proba(X) if hasattr(model, "predict_proba") else model.decision_function(X).reshape(60, -1)
    np.testing.assert_allclose(net(X), want[:, -len(net.outputs) :], 1e-4, 1e-4)
    assert net.classify(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize(
    "encoder",
    [OneHotEncoder(handle_unknown="ignore"), OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)],
    ids=lambda encoder: type(encoder).__name__,
)
def test_unknown_labels(encoder):
    x = FRAME[["size", "colour"]]
    model = make_pipeline(columns(encoder, "colour"), regressor()).fit(x, X[:, 2])
    net, unseen = imported(to_onnx(model, x)).network, x.replace("red", "mauve")
    np.testing.assert_allclose(net(unseen)[:, 0], model.predict(unseen), atol=1e-4)
