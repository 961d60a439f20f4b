"""Every expected value is the estimator's own prediction, on rows that nnspec's built-in check did not see."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from nnspec import NnspecError, from_sklearn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
X = RNG.normal([100, 0, -3], [20, 1, 0.1], (40, 3))
FRESH = RNG.normal([100, 0, -3], [60, 3, 0.3], (25, 3))
Y = np.column_stack([X[:, 0] * 10 + 5, X[:, 1] - X[:, 2]])
TABLE = pd.DataFrame(
    {
        "id": [f"row {i}" for i in range(40)],
        "colour": ["red", "green", "blue", None] * 10,
        "age": np.where(np.arange(40) % 7, X[:, 0], np.nan),
        "doors": [2, 4] * 20,
        "load": X[:, 1],
    }
)


def regressor(**settings):
    return MLPRegressor(hidden_layer_sizes=(4, 3), max_iter=3, random_state=0, **settings)


def classifier():
    return MLPClassifier(hidden_layer_sizes=(4,), activation="tanh", max_iter=3, random_state=0)


def close(got, want):
    np.testing.assert_allclose(got, np.reshape(want, (len(want), -1)), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
def test_a_regressor_with_two_outputs_keeps_both(activation):
    model = regressor(activation=activation).fit(X, Y)
    assert from_sklearn(model)(FRESH[:3]).shape == (3, 2)
    close(from_sklearn(model)(FRESH), model.predict(FRESH))


def test_a_poisson_regressor_ends_in_exp():
    model = make_pipeline(StandardScaler(), regressor(loss="poisson")).fit(X, X[:, 0])
    close(from_sklearn(model)(FRESH), model.predict(FRESH))


@pytest.mark.parametrize(
    "scalers",
    [
        [StandardScaler()],
        [StandardScaler(with_mean=False)],
        [StandardScaler(with_std=False)],
        [MinMaxScaler((-2, 3))],
        [MinMaxScaler(clip=True)],
        [MaxAbsScaler()],
        [MaxAbsScaler(clip=True)],
        [RobustScaler()],
        [RobustScaler(with_centering=False), "passthrough", make_pipeline(MinMaxScaler(clip=True), StandardScaler())],
        [ColumnTransformer([("a", MinMaxScaler(), [2]), ("b", StandardScaler(), slice(0, 1))])],
        [ColumnTransformer([("a", RobustScaler(), [False, True, False])], remainder="passthrough")],
        [
            ColumnTransformer(
                [("a", StandardScaler(), [-1, 0]), ("b", MinMaxScaler(), [])], transformer_weights={"a": 3}
            )
        ],
    ],
)
def test_scalers_move_to_the_inputs(scalers):
    model = make_pipeline(*scalers, regressor(activation="tanh")).fit(X, Y)
    net = from_sklearn(model)
    close(net(FRESH), model.predict(FRESH))
    assert set(model[-1].coefs_[0].ravel()) <= set(net.layers[0].weights.ravel())


def test_names_classes_and_scaling_are_kept_as_they_are():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = make_pipeline(StandardScaler(), classifier()).fit(frame, (["no", "maybe", "yes"] * 14)[:40])
    net = from_sklearn(model)
    assert [(c.name, c.offset, c.scale) for c in net.inputs] == list(
        zip("abc", model[0].mean_, model[0].scale_, strict=True)
    )
    assert net.classes == ("maybe", "no", "yes")
    close(net(frame[["c", "a", "b"]]), model.predict_proba(frame))
    assert net.classify(frame).tolist() == model.predict(frame).tolist()


def test_a_binary_classifier_has_the_second_class_s_probability():
    model = make_pipeline(StandardScaler(), classifier()).fit(X, [3, 7] * 20)
    net = from_sklearn(model)
    assert (net.classes, net.cutoff) == ((3, 7), 0.5)
    close(net(FRESH), model.predict_proba(FRESH)[:, 1])
    assert net.classify(FRESH).tolist() == model.predict(FRESH).tolist()


def test_a_multilabel_classifier_has_no_winner():
    model = classifier().fit(X, Y.mean(axis=0) < Y)
    assert from_sklearn(model).classes == ()
    close(from_sklearn(model)(FRESH), model.predict_proba(FRESH))


def test_a_scaled_target_moves_to_the_outputs():
    inner = make_pipeline(StandardScaler(), regressor())
    model = TransformedTargetRegressor(inner, transformer=make_pipeline(MinMaxScaler(), StandardScaler())).fit(X, Y)
    net = from_sklearn(model)
    close(net(FRESH), model.predict(FRESH))
    assert net.outputs[0].offset == pytest.approx(Y[:, 0].mean())


def test_a_search_gives_its_best_estimator():
    model = GridSearchCV(regressor(), {"activation": ["tanh", "relu"]}, cv=2).fit(X, Y)
    close(from_sklearn(model)(FRESH), model.predict(FRESH))


def test_float32_stays_float32():
    model = make_pipeline(StandardScaler(), regressor()).fit(X.astype("float32"), Y.astype("float32"))
    net = from_sklearn(model)
    assert net.precision == "float32"
    np.testing.assert_allclose(net(FRESH), model.predict(FRESH), atol=1e-5)


@pytest.mark.parametrize("drop", [None, "first", "if_binary"])
def test_categories_and_missing_values_become_input_settings(drop):
    table = TABLE.assign(colour=TABLE["colour"].astype(object).fillna(np.nan))
    parts = [
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include=float)),
        ("text", make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop=drop)), ["colour"]),
        ("counts", OneHotEncoder(drop=drop), slice("doors", "doors")),
    ]
    model = make_pipeline(ColumnTransformer(parts), regressor(activation="tanh")).fit(table, Y)
    net = from_sklearn(model)
    assert [(c.name, c.categories, c.missing) for c in net.inputs] == [
        ("colour", ("blue", "green", "red"), "blue"),
        ("age", (), pytest.approx(table["age"].mean())),
        ("doors", (2, 4), None),
        ("load", (), pytest.approx(table["load"].mean())),
    ]
    close(net(table), model.predict(table))


def test_named_columns_need_no_pandas(monkeypatch):
    frame = pl.DataFrame({"colour": ["red", "blue"] * 20, "doors": [2, 2, 4, 4] * 10, "load": X[:, 1]})
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = ColumnTransformer([("text", encoder, ["colour", "doors"])], remainder=StandardScaler())
    model = make_pipeline(columns, regressor()).fit(frame, Y)
    monkeypatch.delitem(sys.modules, "pandas")
    close(from_sklearn(model)(frame), model.predict(frame))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([PolynomialFeatures(), regressor()], "PolynomialFeatures is a step that nnspec cannot hold"),
        ([QuantileTransformer(n_quantiles=9, output_distribution="normal"), regressor()], "has a normal output"),
        ([KNNImputer(), regressor()], "KNNImputer is a step"),
        ([FunctionTransformer(np.floor), regressor()], "applies floor"),
        ([FunctionTransformer(lambda x: x * x), regressor()], "only its Python code"),
        ([FunctionTransformer(lambda x: np.where(x > 1e12, 0, x)), regressor()], "only its Python code"),
        ([FunctionTransformer(lambda x: x - x.mean(axis=0)), regressor()], "only its Python code"),
        ([FunctionTransformer(lambda x: x.astype(int)), regressor()], "only its Python code"),
        ([StandardScaler(), PowerTransformer(), regressor()], "PowerTransformer takes the yeo_johnson of a column"),
        ([StandardScaler(), KNeighborsRegressor()], "KNeighborsRegressor is not an MLP"),
        ([OneHotEncoder(), regressor()], "neither text, a boolean nor"),
    ],
)
def test_other_steps_are_refused_by_name(steps, words):
    with pytest.raises(NnspecError, match=words):
        from_sklearn(make_pipeline(*steps).fit(X, Y))


@pytest.mark.parametrize(
    ("thing", "words"),
    [
        (make_pipeline(StandardScaler(), regressor()), "MLPRegressor is not fitted"),
        (GridSearchCV(regressor(), {}), "not fitted"),
        ("model.pkl", "loads no pickle"),
    ],
)
def test_what_is_no_fitted_model_is_refused(thing, words):
    with pytest.raises(NnspecError, match=words):
        from_sklearn(thing)


def test_a_subclass_that_predicts_otherwise_fails_verification():
    class Doubling(MLPRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    with pytest.raises(NnspecError, match="estimator's own predictions") as caught:
        from_sklearn(Doubling(hidden_layer_sizes=(2,), max_iter=1, random_state=0).fit(X, Y))
    assert caught.value.diagnostics[0].code == "verification"


def test_a_subclass_that_picks_its_class_otherwise_fails_verification():
    class Cautious(MLPClassifier):
        def predict(self, X):
            return self.classes_[np.zeros(len(X), int)]

    with pytest.raises(NnspecError, match="another rule"):
        from_sklearn(Cautious((2,), solver="lbfgs", random_state=0).fit(X[:, 1:2], X[:, 1] > 0))


def test_a_tie_that_the_column_would_round_otherwise_fails_verification():
    counts = np.resize(np.arange(11.0), (len(Y), 1))  # To the scaler, 3 is 3 * 0.1, which is more than 3 / 10.
    with pytest.raises(NnspecError, match=r"for the input \[3.0\]"):
        from_sklearn(
            make_pipeline(MinMaxScaler(), Binarizer(threshold=0.3), regressor(activation="tanh")).fit(counts, Y)
        )


def test_min_max_scaling_states_the_range():
    net = from_sklearn(make_pipeline(MinMaxScaler(), regressor()).fit(X, Y))
    assert [column.range for column in net.inputs] == list(zip(X.min(axis=0), X.max(axis=0), strict=True))


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler((-1, 3), clip=True), RobustScaler()], ids=str)
def test_a_scaler_may_follow_one_hot_columns(scaler):
    table = TABLE[["load", "colour", "doors"]].fillna("red")
    columns = ColumnTransformer([("text", OneHotEncoder(drop="first"), ["colour", "doors"])], remainder="passthrough")
    model = make_pipeline(columns, scaler, regressor(activation="tanh")).fit(table, Y)
    net = from_sklearn(model)
    assert [column.is_scaled for column in net.inputs] == [True, False, False]
    table["load"] *= 5
    close(net(table), model.predict(table))


@pytest.mark.parametrize("library", [pd, pl])
def test_booleans_as_categories(library):
    table = library.DataFrame({"new": X[:, 1] > 0, "load": X[:, 2]})
    columns = ColumnTransformer([("flag", OneHotEncoder(handle_unknown="ignore"), ["new"])], remainder=StandardScaler())
    model = make_pipeline(columns, regressor(activation="tanh")).fit(table, Y)
    net = from_sklearn(model)
    assert repr(net.inputs[0].categories[:2]) == "(False, True)"
    close(net(table), model.predict(table))


def test_a_classifier_trained_on_booleans_gives_booleans():
    model = make_pipeline(StandardScaler(), classifier()).fit(X, X[:, 1] > 0)
    assert repr(from_sklearn(model).classify(FRESH).tolist()) == repr(model.predict(FRESH).tolist())


def test_none_as_a_category():
    table = pl.DataFrame({"colour": ["red", None, "blue", "red"] * 10, "doors": [2, 4] * 20})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), regressor()).fit(table, Y)
    close(from_sklearn(model)(table), model.predict(table))


def test_a_fill_value_that_the_encoder_never_saw():
    table = TABLE[["colour"]].fillna("red")
    model = make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder(), regressor()).fit(table, Y)
    net = from_sklearn(model)
    close(net(table), model.predict(table))
    assert net.inputs[0].missing is None  # The estimator fails on an empty cell too.


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(), SimpleImputer(strategy="constant", fill_value=2.0)],
        [SimpleImputer(), ColumnTransformer([("a", StandardScaler(), [0, 1]), ("b", MinMaxScaler(clip=True), [0, 2])])],
    ],
)
def test_steps_in_any_order_and_columns_read_twice(steps):
    model = make_pipeline(*steps, regressor(activation="tanh")).fit(X, Y)
    rows = np.where(np.eye(*FRESH.shape), np.nan, FRESH)
    close(from_sklearn(model)(rows), model.predict(rows))
