import numpy as np
import pytest

import autograph as ag

VECTOR, MATRIX = ag.ArraySpec((None,), np.float64), ag.ArraySpec((None, None), np.float64)


def operators(graph):
    inner = [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    return [node.op_type for node in graph.node] + [name for each in inner for name in operators(each)]


def test_control_flow_and_slices_are_nodes_of_their_own(on_onnx):
    def smooth(x):
        while x.max() > 1:
            x = x[::-1] * 0.5 if x[0] > 2 else x - x[1:].sum()
        return x

    found = operators(on_onnx.model(smooth, np.ones(4)).graph)
    assert {"Loop", "If", "Slice"} <= set(found)
    assert "Gather" not in found


def test_unknown_dimensions(on_onnx):
    def mix(a, x):
        a[1:, ::2] += 1
        return a[::-1].T * 2, a + x, a.reshape(-1)[2:], a.sum(axis=0), (a > 3).sum(axis=1), a @ a.T

    shapes = [((2, 3), 3), ((4, 1), 5), ((0, 2), 1), ((3, 0), 0), ((2, 3), 2)]
    calls = [
        (np.arange(rows * columns, dtype=float).reshape(rows, columns), np.ones(n)) for (rows, columns), n in shapes
    ]
    on_onnx.check(mix, *calls, specs=(MATRIX, VECTOR))


def test_sizes_from_data(on_onnx):
    def grow(x):
        kept = x[x > 0]
        x[x < 0] *= 2
        while 0 < len(kept) < 7:
            kept = np.concatenate([kept, kept[:2] + 1])
        return kept

    on_onnx.check(grow, (np.array([1.0, -2, 3]),), (np.array([-1.0]),), (np.zeros(0),), specs=(VECTOR,))


def test_a_swap_of_buffers_of_different_sizes(on_onnx):
    def alternate(a, b, n):
        for i in range(n):
            a[-1] += i + 1
            a, b = b, a
        return a

    calls = [(np.zeros(2), np.zeros(5), np.int64(n)) for n in range(4)]
    on_onnx.check(alternate, *calls, specs=(VECTOR, VECTOR, np.int64(0)))


def test_captures_are_initialisers(on_onnx):
    weights, calls = np.arange(3.0), np.zeros(1)

    def predict(x):
        calls[0] += 1
        return weights @ x

    concrete = ag.function(predict, backend="numpy").get_concrete_function(np.ones(3))
    weights[0] = 10
    model = ag.to_onnx(concrete)
    assert [each.name for each in model.graph.input] == ["x"]
    assert {"weights", "calls"} <= {each.name for each in model.graph.initializer}
    assert on_onnx.load(model)(np.ones(3)) == {"output_0": 13, "calls_out": 1}
    assert calls[0] == 0


def test_the_users_names_do_not_clash_with_ours(on_onnx):
    def clash(output_0, größe, größe_out):
        größe += output_0
        return größe_out, größe_out

    outputs = on_onnx.run(clash, np.ones(1), np.ones(1), np.zeros(1))
    assert outputs == {"output_0_": 0, "output_1": 0, "größe_out_": 2}


def test_a_check_that_no_result_needs_still_fails_the_run(on_onnx):
    def validate(x, i):
        x[i]
        return 1

    on_onnx.check(validate, (np.ones(2), np.int64(1)), (np.ones(2), np.int64(2)))


def test_a_function_that_always_raises_is_refused(on_onnx):
    def broken(x):
        raise NotImplementedError

    with pytest.raises(ag.StagingError, match="no result"):
        on_onnx.model(broken, np.ones(1))


def test_following_aliases_takes_work_in_proportion_to_the_program(on_onnx, monkeypatch):
    from autograph.runtime.export.buffers import Buffers

    real, counts = Buffers._passed, []

    def counted(buffers, facts, *args, **kwargs):
        counts[-1] += len(facts)
        return real(buffers, facts, *args, **kwargs)

    def swaps(steps):
        def program(a, b):
            for step in steps:
                if a[0] > step:
                    a, b = b, a
                a[1] += b[0]
            return a - b

        return program

    monkeypatch.setattr(Buffers, "_passed", counted)
    for length in (4, 16):
        counts.append(0)
        on_onnx.check(swaps(tuple(range(length))), (np.array([9.0, 1.0]), np.array([2.0, 3.0])))
    assert 0 < counts[1] < 8 * counts[0]


def test_a_gradient_whose_tape_is_made_on_one_path_only(on_onnx):
    def program(x):
        if x[0] > 0:
            if x[1] > 0:
                return x.sum()
            for _ in range(1, len(x)):
                x = (x[:, None] * np.sin(x)).min(axis=1)
        return x @ x

    gradient = ag.grad(program, backend="numpy")
    run = on_onnx.load(ag.to_onnx(gradient.get_concrete_function(np.zeros(3))))
    for x in np.array([[1.0, 2.0, 3.0], [1.0, -2.0, 3.0], [-1.0, 2.0, 3.0]]):
        np.testing.assert_allclose(run(x)["output_0"], gradient(x))
