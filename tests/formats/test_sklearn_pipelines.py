"""Pipelines as practitioners write them, each held against its own predictions on rows that it was not fitted on."""

import numpy as np
import pandas as pd
import pytest
from sklearn import compose, decomposition, ensemble, feature_selection, linear_model, model_selection
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import BernoulliRBM, MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline, make_union
from sklearn.random_projection import SparseRandomProjection
from sklearn.svm import SVC, SVR, LinearSVC

from nnspec import from_sklearn

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Found unknown")


def table(seed, towns, floors):
    rng, size = np.random.default_rng(seed), 60
    return pd.DataFrame(
        {
            "income": rng.lognormal(10, 1, size),
            "visits": rng.poisson(3, size),
            "balance": rng.normal(0, 50, size),
            "age": np.where(rng.random(size) < 0.2, np.nan, rng.uniform(18, 80, size)),
            "town": rng.permutation(towns * 3),
            "floor": rng.permutation(floors * 12),
            "plan": pd.Series(["basic", "pro", np.nan] * 20),
            "member": rng.random(size) < 0.5,
        }
    )


TRAIN = table(0, ["Ayr"] * 10 + ["Bath"] * 7 + ["Cork", "Derry", "other"], [1, 2, 2, 5, 5])
KNOWN = table(1, ["Ayr", "Bath", "Cork", "Derry", "other"] * 4, [1, 1, 2, 5, 5])
NOVEL = table(2, ["Ayr", "Bath", "Cork", "Elgin", "other"] * 4, [1, 2, 3, 5, 9]).assign(
    plan=["pro", "new", np.nan] * 20
)
NOVEL.loc[::7, "town"] = np.nan
PRICE = 5 + TRAIN["visits"] + np.abs(TRAIN["balance"]) / 20
CHURN = np.where(TRAIN["balance"] + 20 * TRAIN["visits"] > 60, "yes", "no")
GRADE = np.digitize(TRAIN["balance"], [-20, 20])
NUMBERS, LABELS = ["income", "visits", "balance"], ["town", "floor", "plan", "member"]


def regressor():
    return MLPRegressor(hidden_layer_sizes=(4,), activation="tanh", max_iter=3, random_state=0)


def classifier():
    return MLPClassifier(hidden_layer_sizes=(4,), activation="tanh", solver="lbfgs", max_iter=5, random_state=0)


def on(columns, *steps):
    return compose.make_column_transformer((make_pipeline(*steps), columns))


def scaled(*steps):
    return make_pipeline(on(NUMBERS, pre.StandardScaler()), *steps)


def encoded(*encoder, last=None):
    numbers = make_pipeline(SimpleImputer(strategy="median"), pre.StandardScaler())
    columns = compose.make_column_transformer((numbers, ["age", *NUMBERS]), (make_pipeline(*encoder), LABELS))
    return make_pipeline(columns, pre.StandardScaler(with_mean=False), last or regressor())


def with_target(**settings):
    return compose.TransformedTargetRegressor(scaled(linear_model.Ridge()), **settings)


def at_threshold(model, **settings):
    return model_selection.FixedThresholdClassifier(scaled(model), **settings)


def check(model, target, rows):
    net = from_sklearn(model.fit(TRAIN, target))
    method = next(m for m in ("predict_proba", "decision_function", "predict") if hasattr(model, m))
    want = np.reshape(getattr(model, method)(rows), (len(rows), -1))
    np.testing.assert_allclose(net(rows), want[:, -len(net.outputs) :], rtol=1e-8, atol=1e-9)
    if method != "predict":
        assert net.classify(rows).tolist() == model.predict(rows).tolist()
    return net


ORDINAL = {"handle_unknown": "use_encoded_value", "unknown_value": -1, "encoded_missing_value": -2}
ENCODERS = {
    "ignore": [pre.OneHotEncoder(handle_unknown="ignore")],
    "ignore and drop": [pre.OneHotEncoder(handle_unknown="ignore", drop="first")],
    "infrequent": [pre.OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=15)],
    "infrequent, ignore": [pre.OneHotEncoder(handle_unknown="ignore", max_categories=2)],
    "infrequent and drop": [pre.OneHotEncoder(handle_unknown="warn", max_categories=3, drop="first")],
    "most frequent": [SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")],
    "ordinal": [pre.OrdinalEncoder(**ORDINAL)],
    "ordinal, infrequent": [pre.OrdinalEncoder(min_frequency=15, **ORDINAL)],
    "ordinal, then imputed": [
        pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan),
        SimpleImputer(),
    ],
    "ordinal, then transformed": [pre.OrdinalEncoder(**ORDINAL), pre.MinMaxScaler(), pre.PowerTransformer()],
    "target": [pre.TargetEncoder(target_type="continuous")],
}


@pytest.mark.parametrize("encoder", ENCODERS.values(), ids=ENCODERS)
def test_encoders_take_new_labels_and_empty_cells(encoder):
    assert len(check(encoded(*encoder), PRICE, NOVEL).layers) == 2


@pytest.mark.parametrize("strategy", [None, "most_frequent", "constant", "median"])
@pytest.mark.parametrize("encoder", ["ignore", "ordinal", "target"])
def test_numbers_as_categories_in_a_plain_array(strategy, encoder):
    codes = np.resize([1.0, 2.0, 2.0, 2.0, 7.0, np.nan], (len(PRICE), 1))
    model = make_pipeline(strategy and SimpleImputer(strategy=strategy), *ENCODERS[encoder], regressor())
    rows = np.array([[1.0], [7.0], [3.0], [np.nan]])
    np.testing.assert_allclose(from_sklearn(model.fit(codes, PRICE))(rows)[:, 0], model.predict(rows))


def test_a_step_in_float32_before_a_model_in_float64():
    rows = TRAIN[NUMBERS].to_numpy("float32")
    model = make_pipeline(decomposition.PCA(whiten=True), classifier()).fit(rows, GRADE)
    np.testing.assert_allclose(from_sklearn(model)(rows), model.predict_proba(rows), atol=1e-4)


def test_a_target_encoder_has_a_code_for_each_class():
    check(encoded(pre.TargetEncoder(), last=classifier()), GRADE, NOVEL)


def test_an_encoder_that_ignores_unknown_labels_gets_a_category_with_weights_of_0():
    model = make_pipeline(on(["town"], SimpleImputer(strategy="constant"), *ENCODERS["ignore"]), regressor())
    net = check(model, PRICE, NOVEL)
    (town,) = net.inputs
    assert (town.categories[-2:], town.unknown, town.missing) == (("other", "other_"), "other_", "other_")
    assert not net.layers[0].weights[:, -1].any()


def logarithm(function):
    return make_pipeline(on(["income"], pre.FunctionTransformer(function), pre.MinMaxScaler()), regressor())


REGRESSORS = {
    "strict one-hot": encoded(pre.OneHotEncoder(drop="if_binary", min_frequency=5)),
    "ordinal, then imputed": make_pipeline(on(["plan"], pre.OrdinalEncoder(), SimpleImputer()), regressor()),
    "strict ordinal": make_pipeline(on(["town", "floor"], pre.OrdinalEncoder()), regressor()),
    **{function.__name__: logarithm(function) for function in (np.log, np.log10, np.log2, np.log1p, np.sqrt)},
    "yeo-johnson": make_pipeline(on([*NUMBERS, "age"], pre.PowerTransformer(), SimpleImputer()), regressor()),
    "box-cox": make_pipeline(on(["income", "age"], SimpleImputer(), pre.PowerTransformer("box-cox")), regressor()),
    "quantiles": make_pipeline(on(["income", "balance"], pre.QuantileTransformer(n_quantiles=9)), regressor()),
    "pca": scaled(decomposition.PCA(2, whiten=True), regressor()),
    "pca of categories": make_pipeline(encoded(pre.OneHotEncoder())[:-1], decomposition.PCA(4), regressor()),
    "svd": make_pipeline(on(NUMBERS, decomposition.TruncatedSVD(2), pre.StandardScaler()), regressor()),
    "factors": scaled(decomposition.FactorAnalysis(2), regressor()),
    "projection": scaled(SparseRandomProjection(2, random_state=0), regressor()),
    "best features": scaled(feature_selection.SelectKBest(feature_selection.f_regression, k=2), regressor()),
    "features from a model": scaled(feature_selection.SelectFromModel(linear_model.Lasso(0.1)), regressor()),
    "union": scaled(make_union(decomposition.PCA(1), pre.Binarizer(threshold=0.3), pre.MaxAbsScaler()), regressor()),
    "unit rows": scaled(pre.Normalizer(), regressor()),
    "least squares": encoded(pre.OneHotEncoder(drop="first"), last=linear_model.LinearRegression()),
    "elastic net": scaled(linear_model.ElasticNetCV(cv=2, alphas=[0.1, 1.0])),
    "stochastic": scaled(linear_model.SGDRegressor(random_state=0)),
    "poisson": scaled(linear_model.PoissonRegressor()),
    "log target": with_target(func=np.log, inverse_func=np.exp),
    "log1p target": with_target(func=np.log1p, inverse_func=np.expm1),
    "log10 target": with_target(func=np.log10, inverse_func=lambda y: 10**y),
    "log2 target": with_target(func=np.log2, inverse_func=np.exp2),
    "root target": with_target(func=np.sqrt, inverse_func=np.square),
    "box-cox target": with_target(transformer=pre.PowerTransformer("box-cox")),
    "target by lambdas": with_target(func=lambda y: np.log(y + 1), inverse_func=lambda y: np.exp(y) - 1),
    "target in thousands": with_target(func=lambda y: y / 1000, inverse_func=lambda y: 1000 * y),
    "support vectors": scaled(SVR(kernel="linear")),
    "consensus": scaled(linear_model.RANSACRegressor(random_state=0)),
    "vote": scaled(ensemble.VotingRegressor([("a", regressor()), ("b", linear_model.Ridge())], weights=[1, 3])),
    "stack": scaled(ensemble.StackingRegressor([("a", regressor())], passthrough=True, cv=2)),
    "partial least squares": make_pipeline(on(NUMBERS, "passthrough"), PLSRegression(2)),
    "elimination": scaled(feature_selection.RFE(linear_model.Ridge(), n_features_to_select=2)),
    "bagging": scaled(ensemble.BaggingRegressor(regressor(), 3, max_features=2, random_state=0)),
}


@pytest.mark.parametrize("model", REGRESSORS.values(), ids=REGRESSORS)
def test_regressors(model):
    check(model, PRICE, KNOWN)


def imputed(**settings):
    return SimpleImputer(add_indicator=True, **settings)


def function(body):
    return pre.FunctionTransformer(body, accept_sparse=True)


STEPS = {
    "indicator": on(["age", "balance"], imputed(), pre.StandardScaler()),
    "indicator after scaling": on(["age"], pre.StandardScaler(), imputed(strategy="constant", fill_value=-3)),
    "indicator beside": on(["age", "balance"], make_union(SimpleImputer(), MissingIndicator())),
    "indicator of labels": on(["plan"], imputed(strategy="most_frequent"), pre.OneHotEncoder()),
    "indicator of codes": on(["plan"], pre.OrdinalEncoder(), imputed()),
    "a number for missing": on(["visits"], imputed(missing_values=2)),
    "two stand-ins": on(["age"], make_union(SimpleImputer(), SimpleImputer(strategy="median"))),
    "bins": on(NUMBERS, make_union(pre.StandardScaler(), pre.KBinsDiscretizer(3, encode="onehot-dense"))),
    "numbered bins": on(["age", "visits"], SimpleImputer(), pre.KBinsDiscretizer(3, encode="ordinal")),
    "equal quantiles": on(["visits", "balance", "floor"], pre.QuantileTransformer(n_quantiles=20)),
    "a lambda": on(["balance"], function(lambda x: np.log(x.clip(lower=0) + 1) / 2 - 1)),
    "hours": on(["visits"], function(lambda x: np.sin(x / 24 * 2 * np.pi) - 2 * np.cos(3 - x))),
    "distance": on(["balance"], function(lambda x: np.minimum(abs(-x), 40))),
    "made dense": on(["town"], pre.OneHotEncoder(), function(lambda x: x.toarray().astype(float))),
    "boltzmann": on(["visits"], BernoulliRBM(2, random_state=0)),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_steps_that_take_neurons(step):
    far = KNOWN.assign(age=KNOWN["age"] * np.resize([1e-9, -1, 1e9], len(KNOWN)), balance=KNOWN["balance"] * 1e6)
    check(make_pipeline(step, linear_model.Ridge()), PRICE, pd.concat([TRAIN, KNOWN, far]))


def test_members_that_fill_and_encode_each_in_their_own_way():
    members = [encoded(*ENCODERS[name]) for name in ("ignore", "most frequent", "ordinal", "target")]
    check(ensemble.VotingRegressor([(str(i), member) for i, member in enumerate(members)]), PRICE, NOVEL)


def test_folds_that_saw_other_labels_and_other_medians():
    check(CalibratedClassifierCV(encoded(*ENCODERS["most frequent"], last=classifier()), cv=2), CHURN, NOVEL)


def test_a_linear_kernel():
    check(scaled(SVC(kernel="linear")), CHURN, KNOWN)


def test_a_regressor_for_each_output_gives_one_layer():
    assert len(check(scaled(MultiOutputRegressor(linear_model.Ridge())), np.c_[PRICE, GRADE], KNOWN).layers) == 1


CLASSIFIERS = {
    "logistic": encoded(*ENCODERS["ignore"], last=linear_model.LogisticRegression()),
    "stochastic": scaled(linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0)),
    "margin": scaled(LinearSVC()),
    "ridge": scaled(linear_model.RidgeClassifier()),
    "discriminant": scaled(LinearDiscriminantAnalysis()),
    "one against the rest": scaled(OneVsRestClassifier(classifier())),
    "calibrated": CalibratedClassifierCV(scaled(classifier()), cv=2),
    "calibrated once": scaled(CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2, ensemble=False)),
    "isotonic": scaled(CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2, method="isotonic")),
    "stack": scaled(ensemble.StackingClassifier([("a", classifier()), ("b", "drop"), ("c", LinearSVC())], cv=2)),
    "discriminant as a step": scaled(LinearDiscriminantAnalysis(), classifier()),
    "vote": scaled(
        ensemble.VotingClassifier([("a", classifier()), ("b", linear_model.LogisticRegression())], voting="soft")
    ),
}


@pytest.mark.parametrize("target", [CHURN, GRADE], ids=["two classes", "three"])
@pytest.mark.parametrize("model", CLASSIFIERS.values(), ids=CLASSIFIERS)
def test_classifiers(model, target):
    check(model, target, KNOWN)


@pytest.mark.parametrize(
    "model",
    [
        at_threshold(classifier(), threshold=0.3),
        at_threshold(classifier(), threshold=0.9, pos_label="no"),
        at_threshold(linear_model.LogisticRegression(), threshold=1.5, response_method="decision_function"),
        at_threshold(LinearSVC(), threshold=0.7, pos_label="no"),
        model_selection.TunedThresholdClassifierCV(scaled(linear_model.LogisticRegression()), cv=2, thresholds=7),
    ],
)
def test_a_threshold_becomes_the_cutoff(model):
    assert check(model, CHURN, KNOWN).cutoff not in (0, 0.5)


def test_a_score_that_equals_the_threshold_is_positive():
    model = model_selection.FixedThresholdClassifier(linear_model.LogisticRegression(fit_intercept=False))
    model.fit([[-1.0], [1.0]], [0, 1])
    assert from_sklearn(model).classify([0.0]) == model.predict([[0.0]])[0] == 1
