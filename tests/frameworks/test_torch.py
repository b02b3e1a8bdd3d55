"""What only PyTorch has: modules and their buffers, saved programs, dynamic sizes, mutation and `torch.compile`."""

import copy
import io

import numpy as np
import pytest

import autograph as ag
from tests.frameworks import programs

torch = pytest.importorskip("torch")
run_in_torch = pytest.importorskip("tests.frameworks.run_in_torch")


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, n):
        return self.function(x, n)


def export(function, x, n, **options):
    return torch.export.export(Function(ag.convert(function)), (x, torch.tensor(n)), **options)


def assert_matches_eager(module, function, *calls):
    for x, n in calls:
        actual, expected = module(x.clone(), torch.tensor(n)), function(x.clone(), torch.tensor(n))
        torch.testing.assert_close(actual, expected)


def reloaded(exported):
    torch.export.save(exported, file := io.BytesIO())
    file.seek(0)
    return torch.export.load(file)


class Refiner(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = torch.nn.Linear(4, 4)
        self.offset = torch.full((4,), 0.25)
        self.register_buffer("scale", torch.tensor(0.5))
        self.register_buffer("trips", torch.tensor(0))

    def forward(self, x, n):
        for i in range(n):
            self.trips += 1
            if x[i] > 0:
                x = torch.tanh(self.cell(x)) * self.scale
            else:
                x = x + self.offset * torch.tensor([1.0, 2.0, 3.0, 4.0])
        return x


def test_a_module_with_parameters_and_buffers_after_save_and_load():
    torch.manual_seed(0)
    eager = Refiner()
    model = ag.to_graph(Refiner)()
    model.load_state_dict(copy.deepcopy(eager.state_dict()))
    exported = reloaded(torch.export.export(model, tuple(map(torch.tensor, programs.INPUTS[0])))).module()
    for x, n in programs.INPUTS:
        x, n = torch.tensor(x, requires_grad=True), torch.tensor(n)
        results = [module(x, n) for module in (exported, eager)]
        torch.testing.assert_close(*results)
        gradients = [
            torch.autograd.grad(
                result.square().sum(), [x, module.cell.weight, module.cell.bias], materialize_grads=True
            )
            for result, module in zip(results, (exported, eager), strict=True)
        ]
        torch.testing.assert_close(*gradients)
    assert exported.trips == eager.trips == 8


@pytest.mark.parametrize("program", [programs.while_else, programs.return_from_a_loop, programs.passing_asserts])
def test_decomposed_and_saved_programs_stay_right(program):
    module = reloaded(run_in_torch.Staged(program).exported.run_decompositions()).module()
    for x, n in programs.INPUTS:
        with torch.no_grad():
            results = torch.utils._pytree.tree_leaves(module(torch.tensor(x), torch.tensor(n)))
        for actual, expected in zip(results, run_in_torch.eager(program, x, n)[0], strict=True):
            np.testing.assert_allclose(actual, expected)


def test_dynamic_sizes():
    def summary(x, n):
        size, total = len(x), torch.zeros(2)
        for row in x:
            total = total + row / size + torch.ones(size + 1).sum()
        if x.shape[0] > 3:
            total = total * x.shape[0]
        for i in range(size - 1):
            x = x + x[i]
        return total, x if n else x[:1]

    sizes = {"x": {0: torch.export.Dim("rows")}, "n": None}
    module = export(summary, torch.rand(3, 2), 1, dynamic_shapes=sizes).module()
    assert_matches_eager(module, summary, (torch.rand(2, 2), 1), (torch.rand(6, 2), 0))


def test_changes_in_place_reach_every_name():
    def accumulate(x, n):
        total = x * 2
        other, head = total, total[:2]
        for i in range(n):
            total += x
            total[i] = 0.5
        return other, head

    exported = export(accumulate, torch.ones(4), 2)
    for module in (exported.module(), exported.run_decompositions().module()):
        assert_matches_eager(module, accumulate, (torch.rand(4), 3), (torch.rand(4), 0))


def test_a_staged_python_number_is_immutable_and_exact():
    def count(x, n):
        steps, big = 0, 2**62
        while steps < n:
            steps += 1
            big += 1
        before = steps
        steps += 1
        return x.double() * (0.1 if n else 0.2), x[0] * (steps / 2), before, big

    results = export(count, torch.ones(2), 1).module()(torch.ones(2), torch.tensor(3))
    assert (results[0][0].item(), results[1].dtype, results[2], results[3].item()) == (0.1, torch.float32, 3, 2**62 + 3)


def changes_a_copy(x, n):
    table = torch.zeros(4, 4)
    for i in range(n):
        table[i][0] = 1
    return table


def changes_one_of_two_views(x, n):
    x = x * 1
    head = x[:2]
    if n:
        x += 1
        x = x * head.sum()
    return x


def changes_then_rebinds(x, n):
    h = x
    for _ in range(n):
        h += 1
        h = h * 2
    return h + x


def changes_a_merged_tensor(x, n):
    other = x * 2
    chosen = other if n else x * 3
    chosen += 1
    return other


def changes_the_source_of_a_merged_tensor(x, n):
    other = x * 2
    head = other[:2]
    chosen = [other if n else x * 3]
    head += 1
    return chosen


def changes_a_view_of_a_merged_tensor(x, n):
    other = x * 2
    chosen = other if n else x * 3
    torch.nn.functional.relu(chosen[:2], inplace=True)
    return other


def changes_a_source_in_a_block(x, n):
    other = x * 2
    if n:
        chosen = other if n > 1 else x * 3
        other += 1
        x = chosen * 2
    return x


def changes_the_source_of_a_loop(x, n):
    h = start = x * 2
    for _ in range(n):
        h = h * 2
    torch.add(x, 1, out=start)
    return h


def test_a_source_may_change_once_the_branch_has_cloned_it():
    def program(x, n):
        other = x * 2
        chosen = other.clone() if n else x * 3
        other += 1
        chosen[:2].mul_(5)
        return chosen, other

    assert_matches_eager(export(program, torch.ones(4), 1).module(), program, (torch.ones(4), 0), (torch.ones(4), 1))


def calls_python(x, n):
    return ag.do_not_convert(ag.RunMode.PY_FUNC, np.float32)(np.median)(x)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (changes_a_copy, "is a copy here"),
        (changes_one_of_two_views, "another view"),
        (changes_then_rebinds, "in place"),
        (changes_a_merged_tensor, "in place"),
        (changes_the_source_of_a_merged_tensor, "also 'chosen'"),
        (changes_a_view_of_a_merged_tensor, "also 'other'"),
        (changes_a_source_in_a_block, "also 'chosen'"),
        (changes_the_source_of_a_loop, "also 'h'"),
        (calls_python, "PyTorch cannot call Python"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(ag.StagingError, match=rf"test_torch.py:\d+: .*{message}"):
        export(function, torch.ones(4), 2)


@pytest.mark.parametrize("program", [programs.early_returns, programs.while_with_continue, programs.for_else])
@pytest.mark.parametrize("compiled", [False, True])
def test_eager_and_compiled_modules_behave_as_unconverted(program, compiled):
    model = run_in_torch.Model(ag.convert(program))
    if compiled:
        torch.compiler.reset()
        model = torch.compile(model, backend="aot_eager")
    for x, n in programs.INPUTS:
        torch.testing.assert_close(run_in_torch.run(model, x, n), run_in_torch.eager(program, x, n))
