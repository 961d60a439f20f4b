"""What may be replaced, and what verification catches."""

import pytest
from support import MODELS, run

import nnspec
from nnspec import Example, Input, Layer, Network, NnspecError, Output
from nnspec.formats import WRITABLE
from nnspec.formats.verify import compare_outputs

NET = Network([Layer([[2.0]], None, "identity")])


@pytest.mark.parametrize(
    ("name", "text", "lost"),
    [
        ("m.nn.yaml", "# Why.\n" + nnspec.dumps(NET), "comments"),
        ("m.nn.yaml", nnspec.dumps(NET.replace(examples=[Example((1,), (2,))])), "examples"),
        ("m.json", nnspec.dumps(NET.replace(metadata={"run": 7}), "json"), "metadata"),
        ("m.nn.yaml", nnspec.dumps(NET.replace(description="Doubles.")), "description"),
        ("config.yaml", "retries: 3\n", "no valid model"),
        ("pom.xml", "<project/>", "no valid model"),
        ("main.c", "int main(void) { return 0; }", "did not write"),
    ],
)
def test_what_only_the_file_has_is_dropped_only_by_force_and_is_listed(tmp_path, name, text, lost):
    path = tmp_path / name
    path.write_text(text)
    with pytest.raises(NnspecError, match=lost):
        nnspec.save(NET, path)
    assert path.read_text() == text
    assert lost in run("convert", "-", path, "--force", input=nnspec.dumps(NET)).stderr
    nnspec.save(NET, path)


def test_a_key_deep_in_the_metadata_counts_too(tmp_path):
    nnspec.save(NET.replace(metadata={"run": {"seed": 1, "rows": 9}}), tmp_path / "m.nn.yaml")
    nnspec.save(NET.replace(metadata={"run": {"seed": 2, "rows": 9}}), tmp_path / "m.nn.yaml")
    with pytest.raises(NnspecError, match="metadata"):
        nnspec.save(NET.replace(metadata={"run": {"seed": 3}}), tmp_path / "m.nn.yaml")


@pytest.mark.parametrize("path", [None, NET, "a\0.nn.yaml"])
@pytest.mark.parametrize("call", [nnspec.load, nnspec.validate, lambda path: nnspec.save(NET, path, update=True)])
def test_what_is_no_path_is_an_error(call, path):
    with pytest.raises(NnspecError, match="no path"):
        call(path)


@pytest.mark.parametrize("format", ["nnet", "puzzle"])
def test_one_refusal_names_both_the_functions_and_the_keys_that_do_not_fit(format):
    with pytest.raises(NnspecError, match=r"activation softmax in output.*`classes`"):
        nnspec.save(nnspec.load(MODELS / "iris.nn.yaml"), "-", format)


def test_a_loaded_model_may_be_changed_and_saved_again(tmp_path):
    path = tmp_path / "m.nn.yaml"
    path.touch()
    nnspec.save(nnspec.load(MODELS / "iris.nn.yaml"), path)
    nnspec.save(changed := nnspec.load(path).replace(name="a # b", description="Other words."), path)
    nnspec.save(changed, path)
    assert nnspec.load(path) == changed


@pytest.mark.parametrize(
    "changes", [{"net": object()}, {"path": None}, {"source": "bare"}, {"update": True, "force": True}]
)
def test_wrong_arguments_to_save_are_errors(tmp_path, changes):
    with pytest.raises(NnspecError, match="usage"):
        nnspec.save(**{"net": NET, "path": tmp_path / "m.nn.yaml"} | changes)


def test_a_file_that_would_round_its_inputs_too_coarsely_is_written_in_float64(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    net = Network([Layer([[1.0]], None, "identity")], inputs=[Input("time", 1.7e9, 60)], precision="float32")
    nnspec.save(net, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert session.run(None, {session.get_inputs()[0].name: [[1.7e9 + 60]]})[0].item() == pytest.approx(1)


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize(("weight", "scale"), [(1e-10, 1), (1, 1e-20)])
def test_verification_can_fail_on_small_outputs(weight, scale, float32):
    net = Network([Layer([[weight]], None, "identity")], outputs=[Output(scale=scale)])
    compare_outputs(net, lambda cells: cells * weight * scale, "same", float32)
    with pytest.raises(NnspecError, match="verification"):
        compare_outputs(net, lambda cells: cells * weight * scale * 1.01, "other", float32)


@pytest.mark.parametrize("format", WRITABLE)
def test_an_export_may_be_made_again_without_force(tmp_path, format):
    layer = Layer([[2.0]], None, "tanh" if format == "puzzle" else "identity")
    net = Network([layer], name="twice", description="Two\nlines.", metadata={"a": 1}, examples=[Example((1,), (2,))])
    for each in (Network([layer]), Network([layer]), net, net):
        assert not any("dropped" in note for note in nnspec.save(each, tmp_path / "model", format))
