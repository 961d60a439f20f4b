"""The tests write Keras files themselves. Expected numbers are what Keras 3.16 computed after loading those files."""

import io
import json
import re
import zipfile
from collections import Counter
from itertools import pairwise

import h5py
import numpy as np
import pytest

from nnspec import NnspecError, limits
from nnspec.files import Source
from nnspec.formats import keras

MODULES = {"Sequential": "keras", "Functional": "keras.src.models.functional"}
SQUARE = [["dense_2", 0, 0, {}], ["dense_2", 0, 0, {}]]
ROWS = [[0.5, -1.0, 2.0], [-3.0, 0.25, 1.0]]


def layer(kind, *shapes, **config):
    """`shapes` are those of its variables. A nested model is a layer with `layers`."""
    return {"kind": kind, "shapes": shapes, "config": config}


def dense(inputs, units, activation="linear", **config):
    shapes = [(inputs, units), (units,)][: 1 + config.get("use_bias", True)]
    return layer("Dense", *shapes, units=units, activation=activation, **config)


def entry(shape=(3,)):
    return layer("InputLayer", batch_shape=[None, *shape])


def serialise(layers, style="Sequential", prefix="", numbers=None):
    """The model's configuration, and each variable with its layer's names and its place in a .keras file."""
    numbers = numbers or iter(range(1, 1000))
    entries, variables, seen = [], [], Counter()
    for spec in layers:
        kind, number = spec["kind"], next(numbers)
        snake = re.sub("(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", kind).lower()
        config = {"name": f"{snake}_{number}", **spec["config"]}
        name, place = config["name"], f"{prefix}layers/{snake}{f'_{seen[kind]}' if seen[kind] else ''}/"
        seen[kind] += 1
        nested = {"module": "keras.layers", "class_name": kind}
        if "layers" in config:
            nested, inner = serialise(config["layers"], kind, place, numbers)
            config = nested["config"] | {"name": name}
            variables += [((name, *names), path, values) for names, path, values in inner]
        for index, shape in enumerate(spec["shapes"]):
            values = np.sin(number + 2.3 * index + 1.7 * np.arange(np.prod(shape))).reshape(shape).astype("float32")
            variance = "Normalization" in kind and index == (1 if kind == "Normalization" else len(spec["shapes"]) - 1)
            variables.append(((name,), f"{place}vars/{index}", values + 1.5 * np.float32(variance)))
        entries.append(nested | {"config": config, "name": name})
    config = {"name": "model", "layers": entries}
    if style == "Functional":
        for before, this in zip([None, *entries], entries, strict=False):
            this["inbound_nodes"] = [{"args": [tensor(before["name"])], "kwargs": {}}] if before else []
        config |= {"input_layers": [entries[0]["name"], 0, 0], "output_layers": [entries[-1]["name"], 0, 0]}
    built = {"input_shape": entries[0]["config"].get("batch_shape")} if style == "Sequential" else None
    return {"module": MODULES[style], "class_name": style, "config": config, "build_config": built}, variables


def tensor(name):
    config = {"shape": [None, 3], "dtype": "float32", "keras_history": [name, 0, 0]}
    return {"class_name": "__keras_tensor__", "config": config}


def hdf5(fill, data=b""):
    buffer = io.BytesIO(data)
    with h5py.File(buffer, "r+" if data else "w") as file:
        fill(file)
    return buffer.getvalue()


def pack(members, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def as_keras(model, variables, version="3.16.0", rename=str, compression=zipfile.ZIP_STORED):
    def fill(file):
        for _, path, values in variables:
            file[rename(path)] = values

    members = {"config.json": json.dumps(model), "metadata.json": json.dumps({"keras_version": version})}
    return pack(members | {"model.weights.h5": hdf5(fill)}, compression)


def as_h5(model, variables, version="3.16.0"):
    def fill(file):
        file.attrs.update(model_config=re.sub(r'"module": "keras[.a-z]*", ', "", json.dumps(model)))
        file.attrs.update(keras_version=version)
        entries = model["config"]["layers"] if isinstance(model["config"], dict) else model["config"]
        for name in (entry["config"]["name"] for entry in entries):
            group = file.create_group(f"model_weights/{name}")
            own = {f"{names[-1]}/v{path[-1]}:0": values for names, path, values in variables if names[0] == name}
            group.update(own)
            group.attrs["weight_names"] = np.array(list(own), "S")

    return hdf5(fill)


def read(data):
    return keras.read(Source(data, "model"))


def refusal(data):
    with pytest.raises(NnspecError) as caught:
        read(data)
    return caught.value.diagnostics[0]


STATISTICS = [(4,)] * 4
MODELS = {
    "plain": [entry(), dense(3, 4, "tanh"), layer("Dropout", rate=0.5), dense(4, 2, use_bias=False)],
    "batch norm": [
        entry(),
        dense(3, 4),
        layer("BatchNormalization", *STATISTICS, epsilon=0.001),
        layer("ReLU"),
        layer("BatchNormalization", *STATISTICS[1:], epsilon=0.1, center=False),
        dense(4, 4, "tanh"),
        layer("BatchNormalization", *STATISTICS[1:], epsilon=0.001, scale=False),
        dense(4, 2),
        layer("Softmax"),
    ],
    "scaling": [
        entry(),
        layer("Rescaling", scale=0.5, offset=1.0),
        layer("Normalization", (3,), (3,), (), axis=[-1]),
        dense(3, 2),
        layer("Normalization", mean=[10.0, 20.0], variance=[4.0, 9.0], invert=True),
    ],
    "activation layers": [
        entry(),
        dense(3, 4),
        layer("LeakyReLU", negative_slope=0.3),
        dense(4, 4),
        layer("PReLU", (4,)),
        dense(4, 4),
        layer("ELU", alpha=0.7),
        dense(4, 4),
        layer("ReLU", max_value=0.5, negative_slope=0.25),
        dense(4, 4, {"module": "keras.layers", "class_name": "ReLU", "config": {"max_value": 1.0}}),
        dense(4, 2),
        layer("Activation", activation="softsign"),
    ],
    "shapes": [
        entry((3, 1)),
        layer("Flatten"),
        dense(3, 4, "tanh"),
        layer("Reshape", target_shape=[1, 4]),
        dense(4, 2),
    ],
    "nested": [
        entry(),
        dense(3, 4),
        layer("Sequential", layers=[entry((4,)), dense(4, 4, "tanh"), dense(4, 4)]),
        layer("Functional", layers=[entry((4,)), dense(4, 4, "tanh")]),
        dense(4, 2),
    ],
    "more than ten layers": [entry(), *[dense(3, 3, "softsign")] * 11, dense(3, 2)],
}
OUTPUTS = {
    "plain": [-0.28606737, -0.1447936, -0.88440764, 0.653917],
    "batch norm": [0.6489561, 0.35104388, 0.528315, 0.471685],
    "scaling": [7.3028526, 21.44908, 11.976262, 25.462135],
    "activation layers": [0.40001938, 0.2858845, 0.38846797, 0.28645253],
    "shapes": [0.8732327, 1.22631, 1.536954, 1.0307331],
    "nested": [-0.6161281, 1.3432803, -0.66658115, 1.3901479],
    "more than ten layers": [0.5587318, -0.4907405, 0.55773866, -0.491291],
}
ACTIVATIONS = {
    "linear": [1.4810816, -3.0326943, -3.2523317, 0.6126393],
    "relu": [1.4810816, 0.0, 0.0, 0.6126393],
    "relu6": [1.4810816, 0.0, 0.0, 0.6126393],
    "leaky_relu": [1.4810816, -0.6065389, -0.6504664, 0.6126393],
    "elu": [1.4810816, -0.95181435, -0.9613161, 0.6126393],
    "celu": [1.4810816, -0.95181435, -0.9613161, 0.6126393],
    "selu": [1.5561739, -1.6733842, -1.6900892, 0.6437007],
    "gelu": [1.3784539, -0.0036753365, -0.0018613477, 0.4471915],
    "silu": [1.2066903, -0.13941453, -0.12112721, 0.39732268],
    "swish": [1.2066903, -0.13941453, -0.12112721, 0.39732268],
    "sigmoid": [0.8147359, 0.04597052, 0.03724319, 0.6485426],
    "hard_sigmoid": [0.7468469, 0.0, 0.0, 0.6021066],
    "sparse_sigmoid": [1.0, 0.0, 0.0, 0.80631965],
    "log_sigmoid": [-0.20489126, -3.079755, -3.290286, -0.4330276],
    "tanh": [0.9016705, -0.9953671, -0.99701154, 0.5459823],
    "hard_tanh": [1.0, -1.0, -1.0, 0.6126393],
    "softplus": [1.6859729, 0.047060702, 0.037954435, 1.0456669],
    "softsign": [0.59695, -0.75202686, -0.7648349, 0.37989855],
    "exponential": [4.3977, 0.048185635, 0.038683902, 1.8452953],
    "softmax": [0.98916173, 0.010838255, 0.020533081, 0.9794669],
    "log_softmax": [-0.010897409, -4.5246735, -3.885718, -0.020746838],
}


def one_neuron_pair(activation):
    return serialise([entry(), dense(3, 2, activation)])


@pytest.mark.parametrize("save", [as_keras, as_h5])
@pytest.mark.parametrize("style", ["Sequential", "Functional"])
@pytest.mark.parametrize("name", MODELS)
def test_models_compute_what_keras_computes(name, style, save):
    net = read(save(*serialise(MODELS[name], style))).network
    np.testing.assert_allclose(net(ROWS).ravel(), OUTPUTS[name], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_compute_what_keras_computes(name):
    net = read(as_keras(*one_neuron_pair(name))).network
    np.testing.assert_allclose(net(ROWS).ravel(), ACTIVATIONS[name], rtol=1e-5, atol=1e-6)


def test_hard_sigmoid_had_another_slope_in_keras_2():
    net = read(as_h5(*one_neuron_pair("hard_sigmoid"), version="2.13.1")).network
    np.testing.assert_allclose(net(ROWS).ravel(), np.clip(0.2 * np.array(ACTIVATIONS["linear"]) + 0.5, 0, 1), atol=1e-6)


def test_keras_2_10_to_2_12_did_not_save_whether_a_normalization_is_inverted():
    scaling = layer("Normalization", mean=[1.0, 2.0, 3.0], variance=[4.0, 9.0, 1.0])
    before, after = serialise([entry(), scaling, dense(3, 3)]), serialise([entry(), dense(3, 3), scaling])
    assert "did not save" in refusal(as_h5(*after, version="2.11.0")).message
    assert read(as_h5(*before, version="2.11.0")).network.inputs[1].scale == 3
    assert read(as_h5(*after, version="2.9.1")).network.outputs[1].scale == 1 / 3


@pytest.mark.parametrize(("trainable", "order"), [(True, "bias a b kernel"), (False, "kernel bias a b")])
def test_lora_is_merged_into_the_kernel(trainable, order):
    shapes = {"kernel": (3, 3), "bias": (3,), "a": (3, 2), "b": (2, 3)}
    settings = {"units": 3, "lora_rank": 2, "lora_alpha": 3, "trainable": trainable}
    model, variables = serialise([entry(), layer("Dense", *map(shapes.get, order.split()), **settings)])
    v = {name: values for name, (_, _, values) in zip(order.split(), variables, strict=True)}
    want = ROWS @ (v["kernel"] + 1.5 * v["a"] @ v["b"]) + v["bias"]
    np.testing.assert_allclose(read(as_h5(model, variables)).network(ROWS), want, rtol=1e-5)


def test_the_statistics_of_renorm_serve_only_training():
    model, variables = serialise(MODELS["batch norm"])
    model["config"]["layers"][2]["config"]["renorm"] = True
    more = [((), f"layers/batch_normalization/vars/{index}", np.full(4, 7.0, "float32")) for index in (4, 5, 6)]
    np.testing.assert_allclose(
        read(as_keras(model, variables + more)).network(ROWS).ravel(), OUTPUTS["batch norm"], 1e-5
    )


def test_float32_stays_unless_folding_changes_the_numbers():
    scaled = read(as_keras(*serialise(MODELS["scaling"])))
    assert (scaled.network.precision, scaled.notes, scaled.float32) == ("float32", (), True)
    assert [(output.offset, output.scale) for output in scaled.network.outputs] == [(10, 2), (20, 3)]
    assert all(column.is_scaled for column in scaled.network.inputs)
    folded = read(as_keras(*serialise(MODELS["batch norm"])))
    assert folded.network.precision == "float64"
    assert "changed the numbers" in folded.notes[0]


def test_only_names_that_the_author_chose_are_kept():
    chosen = read(as_keras(*serialise([entry(), dense(3, 2, name="first"), dense(2, 1, name="last")]))).network
    assert [each.name for each in chosen.layers] == ["first", "last"]
    automatic = read(as_keras(*serialise(MODELS["plain"]))).network
    assert (automatic.name, [each.name for each in automatic.layers]) == (None, ["hidden1", "output"])


@pytest.mark.parametrize(
    "rename",
    [
        lambda path: path.replace("layers/", "_layer_checkpoint_dependencies/").replace("dense_1", "dense_2"),
        lambda path: path.replace("/", "\\").replace("\\vars\\", "/vars/"),
    ],
    ids=["Keras 2.13", "Keras 2.15 on Windows"],
)
def test_older_paths_in_the_archive(rename):
    model, variables = serialise(MODELS["plain"])
    assert read(as_keras(model, variables, rename=rename)).network == read(as_keras(model, variables)).network


def test_keras_2_configurations():
    model, variables = serialise(MODELS["plain"], "Functional")
    want = read(as_h5(model, variables)).network
    entries = model["config"]["layers"]
    for before, this in pairwise(entries):
        this["inbound_nodes"] = [[[before["name"], 0, 0, {}]]]
    model["config"] |= {key: [model["config"][key]] for key in ("input_layers", "output_layers")}
    assert read(as_h5(model | {"class_name": "Model"}, variables, "2.2.4")).network == want
    assert read(as_h5({"class_name": "Sequential", "config": entries[1:]}, variables, "2.2.2")).network == want


def test_a_free_axis_is_one_more_batch_axis():
    assert read(as_keras(*serialise([entry((None, 3)), dense(3, 2)]))).network.topology == (3, 2)


@pytest.mark.parametrize(
    ("layers", "words"),
    [
        ([entry(), dense(3, 2), layer("Lambda", function=["code"])], "'lambda_3' is of the class 'Lambda'"),
        ([entry((5, 3)), layer("Conv1D", (2, 3, 1))], "'Conv1D'"),
        ([entry((5, 3)), dense(3, 2)], "each row"),
        ([entry(), dense(3, 4), layer("Reshape", target_shape=[2, 2]), dense(2, 2)], "each row"),
        ([entry((None, 3)), layer("Flatten"), dense(3, 2)], "no fixed length"),
        ([entry((3, 2)), layer("Flatten", data_format="channels_first"), dense(6, 2)], "reorders"),
        ([entry(), dense(3, 2, "squareplus")], "'squareplus'"),
        ([entry(), dense(3, 2, {"module": None, "class_name": "function", "config": "relu"})], "its Python code"),
        ([entry(), dense(3, 2), layer("ReLU", threshold=1.0)], "threshold"),
        ([entry(), dense(3, 2), layer("Softmax", axis=0)], "another axis"),
        ([entry(), dense(3, 2, dtype={"config": {"mode": "int8", "source_name": "float32"}})], "quantised"),
        ([entry(), layer("Embedding", (4, 2), mask_zero=True)], "mask_zero"),
        ([entry(), dense(3, 2), layer("LayerNormalization", (2,), rms_scaling=True)], "rms_scaling"),
        ([entry(), dense(3, 2), layer("Embedding", (4, 2))], "straight on an input column"),
        ([entry(), layer("Dense", units=2)], "no Dense layer with weights"),
    ],
)
def test_what_is_no_dense_chain_is_refused_by_name(layers, words):
    found = refusal(as_keras(*serialise(layers)))
    assert (found.code, words in str(found)) == ("unsupported", True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda m, last: last["inbound_nodes"][0].update(args=[tensor("dense_3")]), "reads its own result"),
        (lambda m, last: last.update(class_name="Multiply", inbound_nodes=[SQUARE]), "depends on the input"),
        (lambda m, last: last["inbound_nodes"][0]["kwargs"].update(training=True), "training=True"),
        (lambda m, last: last.update(module="my_layers"), "'my_layers.Dense'"),
        (lambda m, last: m.update(module="mine", class_name="Net"), "'mine.Net'"),
    ],
)
def test_other_wiring_and_custom_classes_are_refused(change, words):
    model, variables = serialise([entry(), dense(3, 3), dense(3, 3)], "Functional")
    change(model, model["config"]["layers"][-1])
    assert words in refusal(as_keras(model, variables)).message


def test_outputs_stand_side_by_side_unless_some_are_chosen():
    layers = [entry(), dense(3, 2, name="mean"), dense(2, 1, name="risk"), layer("Dropout", name="sample"), entry()]
    model, variables = serialise(layers, "Functional")
    sample, unread = model["config"]["layers"][3:]
    sample["inbound_nodes"][0]["kwargs"]["training"], unread["inbound_nodes"] = True, []
    model["config"]["input_layers"] = [["input_layer_1", 0, 0], ["input_layer_5", 0, 0]]
    model["config"]["output_layers"] = [[name, 0, 0] for name in ("risk", "mean", "sample", "input_layer_5")]
    source = Source(as_keras(model, variables), "model")
    whole, chosen = keras.read(source), keras.read(source, graph_outputs=["mean"]).network
    assert [output.name for output in whole.network.outputs] == ["risk", "mean_1", "mean_2"]
    assert "output 'sample', 'input_layer_5'" in whole.notes[0].replace(" and", ",")
    assert "input 'input_layer_5'" in whole.notes[1]
    assert chosen.topology == (3, 2)
    np.testing.assert_allclose(chosen(ROWS).ravel(), ACTIVATIONS["linear"], rtol=1e-5)
    np.testing.assert_allclose(whole.network(ROWS)[:, 1:], chosen(ROWS))
    with pytest.raises(NnspecError, match="no output 'means'"):
        keras.read(source, graph_outputs=["means"])


def test_keras_2_stores_a_plus_sign_as_a_layer():
    model, variables = serialise(
        [entry(), dense(3, 3), layer("TFOpLambda", function="__operators__.add")], "Functional"
    )
    model["config"]["layers"][2]["inbound_nodes"] = [["input_layer_1", 0, 0, {"y": ["dense_2", 0, 0], "name": None}]]
    want = np.array(ROWS) + ROWS @ variables[0][2] + variables[1][2]
    np.testing.assert_allclose(read(as_h5(model, variables, "2.9.0")).network(ROWS), want)


KERNEL = "model_weights/dense_2/dense_2/v0:0"


def with_kernel(make):
    def fill(file):
        del file[KERNEL]
        make(file)

    return hdf5(fill, as_h5(*one_neuron_pair("linear")))


def test_nothing_outside_the_file_is_read(tmp_path):
    other, raw = str(tmp_path / "other.h5"), tmp_path / "raw"
    with h5py.File(other, "w") as file:
        file["kernel"] = np.ones((3, 2), "float32")
    raw.write_bytes(bytes(24))
    layout = h5py.VirtualLayout((3, 2), "float32")
    layout[:] = h5py.VirtualSource(other, "kernel", (3, 2))
    ways = [
        lambda file: file.update({KERNEL: h5py.ExternalLink(other, "kernel")}),
        lambda file: file.update({"far": h5py.ExternalLink(other, "/"), KERNEL: h5py.SoftLink("/far/kernel")}),
        lambda file: file.create_dataset(KERNEL, (3, 2), "float32", external=str(raw)),
        lambda file: file.create_virtual_dataset(KERNEL, layout),
    ]
    for way in ways:
        found = refusal(with_kernel(way))
        assert (found.code, "file, which nnspec does not" in found.message) == ("unsupported", True)


@pytest.mark.parametrize(
    ("settings", "code", "words"),
    [
        ({"shape": (10**6, 10**6), "dtype": "float32"}, "limit", "parameters"),
        ({"shape": (3, 2), "dtype": "float32"}, "damaged-file", "does not hold"),
        ({"data": np.ones((3, 2)), "compression": "gzip"}, "unsupported", "compressed"),
        ({"data": np.array([[b"1"] * 2] * 3)}, "unsupported", "type"),
        ({"data": np.ones((3, 5))}, "damaged-file", "do not fit"),
        ({"data": np.full((3, 2), np.nan)}, "not-finite", "nan"),
    ],
)
def test_a_dataset_must_hold_the_numbers_it_declares(settings, code, words):
    found = refusal(with_kernel(lambda file: file.create_dataset(KERNEL, **settings)))
    assert (found.code, words in found.message) == (code, True)


def test_an_archive_may_unpack_to_the_limit_and_no_further(monkeypatch):
    data = as_keras(*one_neuron_pair("linear"), compression=zipfile.ZIP_DEFLATED)
    size = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
    monkeypatch.setattr(limits, "FILE_BYTES", size)
    assert read(data).network.topology == (3, 2)
    monkeypatch.setattr(limits, "FILE_BYTES", size - 1)
    assert refusal(data).code == "limit"
    monkeypatch.undo()
    assert "deflate" in refusal(as_keras(*one_neuron_pair("linear"), compression=zipfile.ZIP_BZIP2)).message


def test_limits_on_the_configuration(monkeypatch):
    nested = [dense(3, 2)]
    for _ in range(limits.NESTING + 1):
        nested = [layer("Sequential", layers=nested)]
    assert "nesting" in refusal(as_keras(*serialise(nested))).message
    assert refusal(as_keras(*serialise([entry((10**9, 10**9)), layer("Flatten"), dense(3, 2)]))).code == "unsupported"
    monkeypatch.setattr(limits, "KERAS_CONFIGURATION_BYTES", 100)
    assert refusal(as_keras(*one_neuron_pair("linear"))).code == "limit"


@pytest.mark.parametrize("save", [as_keras, as_h5])
def test_damaged_files(save):
    model, variables = serialise(MODELS["plain"])
    whole = save(model, variables)
    for data in (b"", b"text", whole[: len(whole) // 2], whole[:-30], save(model, variables[:-1])):
        assert refusal(data).code == "damaged-file"


@pytest.mark.parametrize("text", ["", "[]", "{}", "[" * 100_000, '{"class_name": "Sequential", "config": 1}'])
def test_damaged_configurations(text):
    assert refusal(hdf5(lambda file: file.attrs.update(model_config=text))).code == "damaged-file"


def test_a_name_that_is_no_text():
    assert (
        refusal(as_keras(*one_neuron_pair("linear"), rename=lambda path: b"\xff" + path.encode())).code
        == "damaged-file"
    )


@pytest.mark.parametrize("header", [bytes(16), b"\1" + bytes(7) + (2**64 - 16).to_bytes(8, "little")])
def test_a_heap_on_which_hdf5_would_loop_for_ever(header):
    data = as_h5(*one_neuron_pair("linear"))
    first = data.index(b"GCOL") + 16
    assert "heap" in refusal(data[:first] + header + data[first + 16 :]).message


def test_weights_alone_are_no_model():
    assert "model.save" in refusal(hdf5(lambda file: file.create_group("layers"))).help
    assert "no config.json" in refusal(pack({"other": ""})).message


def lookup(kind, vocabulary, **config):
    token = "[UNK]" if kind == "StringLookup" else -1
    defaults = {"num_oov_indices": 1, "oov_token": token, "mask_token": None, "output_mode": "int"}
    return layer(kind, vocabulary=vocabulary, **defaults | config)


def chosen_rows(steps, size, cells, assets=None):
    """For each cell, the row of a Dense layer's kernel that the steps pick for it, or None."""
    model, variables = serialise([entry((1,)), *steps, dense(size, 1, use_bias=False)])
    empty_group = [((), "layers/string_lookup/vars/unused", 0)]
    data = io.BytesIO(as_keras(model, variables + empty_group))
    with zipfile.ZipFile(data, "a") as archive:
        for name, text in (assets or {}).items():
            archive.writestr(name, text)
    kernel = variables[-1][2][:, 0].tolist()
    outputs = read(data.getvalue()).network([[cell] for cell in cells])[:, 0]
    return [kernel.index(output) if output else None for output in outputs]


@pytest.mark.parametrize(
    ("steps", "cells", "indices"),
    [
        ([lookup("StringLookup", ["b", "other", ""], output_mode="one_hot")], ["other", "new", "", "b"], [2, 0, 3, 1]),
        ([lookup("StringLookup", ["[UNK]", "a", "b", "c"], output_mode="one_hot")], ["c", ""], [3, 0]),
        ([lookup("IntegerLookup", [7, 3, 5], output_mode="multi_hot", mask_token=0)], [3, 0, 9], [2, None, 0]),
        (
            [lookup("IntegerLookup", [7, 3], mask_token=0), layer("CategoryEncoding", num_tokens=4)],
            [3, 0, 9],
            [3, 0, 1],
        ),
        ([lookup("IntegerLookup", [7, 3], num_oov_indices=0), layer("CategoryEncoding", num_tokens=4)], [3, 7], [1, 0]),
        ([layer("Discretization", bin_boundaries=[0.1, 1, 2], output_mode="one_hot")], [0, 0.1, 1, 9], [0, 1, 2, 3]),
        ([layer("Discretization", bin_boundaries=[0.10000000149011612, 1, 2], output_mode="one_hot")], [0.1], [1]),
    ],
)
def test_labels_and_bins_get_the_indices_that_keras_gives_them(steps, cells, indices):
    assert chosen_rows(steps, 4, cells) == indices


def test_an_adapted_vocabulary_is_read_from_the_archive():
    steps = [lookup("StringLookup", None, output_mode="one_hot", vocabulary_size=3)]
    name = "assets/layers/string_lookup/vocabulary.txt"
    assert chosen_rows(steps, 3, ["é", "b b", "new"], {name: "[UNK]\nb b\né"}) == [2, 1, 0]
    with pytest.raises(NnspecError, match="not 3 tokens long"):
        chosen_rows(steps, 3, [], {name: "[UNK]\nb\nb\né"})
    with pytest.raises(NnspecError, match="vocabulary that is not in the file"):
        chosen_rows(steps, 3, [])
