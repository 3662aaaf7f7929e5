"""The exported graphs against the torch networks that they come from."""

import pickle

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper

from pipeline.errors import ModelError
from pipeline.neural import threads
from pipeline.neural.export import create_member
from pipeline.neural.inputs import Inputs, Shape
from pipeline.neural.networks import Recurrent, build_network, register, run_network
from pipeline.neural.pretrained import inference
from pipeline.neural.pretrained.day_identifiers import CALENDAR_FEATURE_COUNT
from pipeline.neural.pretrained.interface import DayIdentifiers, WindowBatch
from pipeline.neural.pretrained.layout import CONTEXT_DAYS, DAY_FEATURE_COUNT
from pipeline.neural.runtime import Graph
from pipeline.settings.training import ModelSettings

SHAPE = Shape(12, 6, 2, 4, 5, 8, 4, series_codes=3, attributes=1, short_history=True)
LOOKBACK_DAYS = 14


def create_inputs(batch_size):
    rng = np.random.default_rng(0)
    sizes = ((12,), (LOOKBACK_DAYS, 4), (3, 5), (3, 8), (6, 8), (3, 8), (3, 8), (1,))
    *numbers, attributes = (rng.standard_normal((batch_size, *one), np.float32) for one in sizes)
    codes = [rng.integers(4, size=(batch_size, 3, 3)), rng.integers(3, size=batch_size)]
    return Inputs(*numbers, *codes, attributes)


def assert_rows_are_independent(predict, batch):
    expected = predict(batch)
    for rows in (slice(0, 1), slice(2, 3), slice(1, 3), slice(1, None)):
        actual = predict(type(batch)(*(array[rows] for array in batch)))
        np.testing.assert_array_equal(actual, expected[rows])


def create_random_network(**values):
    torch.manual_seed(0)
    settings = ModelSettings(width=6, lookback_days=LOOKBACK_DAYS, **values)
    network = build_network(SHAPE, settings).eval().requires_grad_(False)
    weights = {name: one.normal_(0, 0.3).numpy() for name, one in network.state_dict().items()}
    return network, create_member(settings, weights, SHAPE)


@pytest.mark.parametrize(
    "values",
    [
        {"cell": "lstm", "head": "many_to_many", "attention": True, "depth": 2},
        {"cell": "gru", "head": "many_to_one", "merge": "mean"},
        {"cell": "rnn", "head": "many_to_many", "bidirectional": False},
        {"cell": "lstm", "head": "one_to_many", "merge": "sum"},
        {"cell": "gru", "head": "one_to_many"},
        {"network": "textbook"},
    ],
    ids=lambda values: "-".join(map(str, values.values())),
)
def test_when_a_network_is_exported_then_its_graph_matches_torch_at_any_batch_size(values):
    network, member = create_random_network(**values)
    graph = pickle.loads(pickle.dumps(Graph(member.graph, member.weights)))
    for inputs in map(create_inputs, (1, 5)):
        (actual,) = graph.run(inputs._asdict())
        np.testing.assert_allclose(actual, run_network(network, inputs), atol=1e-5)
    if values.get("cell") != "rnn":  # its kernel's last bit depends on the batch size
        assert_rows_are_independent(lambda batch: graph.run(batch._asdict())[0], create_inputs(7))


def test_when_a_network_is_registered_then_it_is_not_traced():
    register("UntracedNetwork", Recurrent)
    assert create_random_network(network="UntracedNetwork", head="many_to_one")[1].graph is None


def test_when_the_exporter_fails_then_the_weights_are_kept_with_a_warning(monkeypatch, caplog):
    monkeypatch.delattr(torch.onnx, "export")
    _, member = create_random_network(network="textbook", options={"window": 5})
    assert member.graph is None and member.weights
    assert "could not export" in caplog.text


def test_when_a_weight_has_another_shape_then_the_graph_is_refused():
    _, member = create_random_network(network="textbook")
    weights = member.weights | {"output.weight": member.weights["output.weight"].T}
    with pytest.raises(ModelError, match=r"output\.weight"):
        Graph(member.graph, weights).run(create_inputs(1)._asdict())


@pytest.mark.parametrize("holder", ["initializer", "constant"])
@pytest.mark.parametrize(
    "location", ["private.bin", "{directory}/private.bin", "../..{directory}/private.bin"]
)
def test_when_a_graph_names_a_file_then_it_is_not_read(holder, location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.ones(4, np.float32).tofile("private.bin")
    tensor = TensorProto(
        name="x", data_type=TensorProto.FLOAT, dims=[4], data_location=TensorProto.EXTERNAL
    )
    tensor.external_data.add(key="location", value=location.format(directory=tmp_path))
    nodes = [helper.make_node("Neg", ["x"], ["y"])]
    if holder == "constant":
        nodes.insert(0, helper.make_node("Constant", [], ["x"], value=tensor))
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, [4])
    graph = helper.make_graph(nodes, "g", [], [output], [tensor] * (holder == "initializer"))
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
    with pytest.raises(ModelError, match=r"private\.bin|[Ee]xternal"):
        Graph(model.SerializeToString(), {}).run({})


def create_window(rng, batch_size, target_days, covariate_count):
    day_count = CONTEXT_DAYS + target_days[-1]
    cycle = np.sin(np.arange(24) / 4)
    temperature = rng.normal(12, 4, (batch_size, day_count, 1)) + 3 * cycle
    load = 1 + 0.2 * cycle - 0.01 * temperature[:, :CONTEXT_DAYS]
    load += rng.normal(0, 0.02, load.shape)
    load[rng.random(load.shape) < 0.05] = np.nan
    load[0, :60] = np.nan
    load[:, -1, 10:] = np.nan
    temperature[1:2] = np.nan
    return WindowBatch(
        load.astype(np.float32),
        temperature.astype(np.float32),
        rng.standard_normal((batch_size, covariate_count, day_count, 24), np.float32),
        (rng.random((batch_size, day_count, DAY_FEATURE_COUNT)) < 0.2).astype(np.float32),
        rng.integers(3, size=(batch_size, day_count)),
        np.tile(target_days, (batch_size, 1)),
        np.arange(batch_size) % 3,
    )


@pytest.mark.parametrize(
    ("batch_size", "target_days", "covariate_count"),
    [(1, [0], 0), (3, [0], 0), (3, [1, 2, 14], 0), (1, [1], 1), (3, [0, 1], 3)],
)
def test_when_the_pretrained_graphs_run_then_they_match_torch(
    batch_size, target_days, covariate_count, monkeypatch, tmp_path
):
    rng = np.random.default_rng(0)
    bundled = inference.load_bundled_network()
    width = bundled.config.hour_width
    shapes = {
        "holiday_embedding": (7, width),
        "series_embedding": (2, width),
        "calendar_layer": (width, CALENDAR_FEATURE_COUNT),
    }
    weights = bundled.weights | {
        f"adapter.{name}.weight": 0.1 * rng.standard_normal(shape, np.float32)
        for name, shape in shapes.items()
    }
    for part in inference.WEIGHT_PREFIXES:
        assert inference.get_graph_path(bundled.config, part).is_file()
    exported = inference.FrozenNetwork(bundled.config, weights)
    monkeypatch.setattr(inference, "get_graph_path", lambda *_: tmp_path / "missing.onnx")
    reference = inference.FrozenNetwork(bundled.config, weights)
    window = create_window(rng, batch_size, target_days, covariate_count)
    size = window.target_days.shape
    identifiers = DayIdentifiers(
        rng.integers(7, size=(*size, 3)),
        rng.integers(2, size=size),
        rng.random((*size, CALENDAR_FEATURE_COUNT), np.float32),
    )
    actual, expected = (
        network.decode_days(network.encode_windows(window), identifiers)
        for network in (exported, reference)
    )
    message = "Run python -m pipeline.neural.pretrained.export."
    np.testing.assert_allclose(actual, expected, atol=1e-4, err_msg=message)
    first_window, first_identifiers = (
        type(batch)(*(array[:1] for array in batch)) for batch in (window, identifiers)
    )
    alone = exported.decode_days(exported.encode_windows(first_window), first_identifiers)
    np.testing.assert_array_equal(alone, actual[:1])


@pytest.mark.parametrize(("target_days", "covariate_count"), [([0], 0), ([1, 2, 3], 1)])
def test_when_a_window_shares_a_batch_then_its_forecast_has_the_same_bits(
    target_days, covariate_count
):
    network = inference.load_bundled_network()
    window = create_window(np.random.default_rng(0), 11, target_days, covariate_count)
    assert_rows_are_independent(
        lambda batch: network.decode_days(network.encode_windows(batch), None), window
    )


@pytest.mark.parametrize(
    ("limit", "cpu_count", "expected"), [("1", 4, 1), ("", 4, 4), ("", 64, 8), ("6", 2, 2)]
)
def test_when_threads_are_limited_then_the_pool_follows(limit, cpu_count, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    monkeypatch.setattr(threads.os, "process_cpu_count", lambda: cpu_count)
    assert threads.get_thread_count() == expected
