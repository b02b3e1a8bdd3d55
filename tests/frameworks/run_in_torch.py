"""Runs a program from `programs.py` in PyTorch."""

import functools
import logging

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import autograph as ag
from tests.frameworks.programs import INPUTS, WEIGHT

lib = torch
RunError = ArithmeticFailure = RuntimeError
GRADIENT_INPUTS = INPUTS[:2]  # PyTorch traces each backward pass anew, which takes seconds; the second makes no trips

logging.getLogger("torch.__trace").disabled = True  # pytest would collect a record of every fake tensor


class Model(torch.nn.Module):
    def __init__(self, program):
        super().__init__()
        self.program = program
        self.weight = torch.nn.Parameter(torch.tensor(WEIGHT))

    def forward(self, x, n):
        return self.program(lib, x, self.weight, n)


def run(module, x, n):
    x = torch.tensor(x, requires_grad=True)
    results = tree_leaves(module(x, torch.tensor(n)))
    floats = [r for r in results if torch.is_tensor(r) and r.requires_grad]
    loss = sum(((r * r).sum() for r in floats), x[:0].sum())
    gradients = torch.autograd.grad(loss, [x, module.weight], materialize_grads=True)
    return [r.detach() if torch.is_tensor(r) else r for r in results], gradients


def eager(program, x, n):
    return run(Model(program), x, n)


class Staged:
    def __init__(self, program):
        self._model = Model(ag.convert(program))
        self.trace_count = 0

    @functools.cached_property
    def exported(self):
        self.trace_count += 1
        return torch.export.export(self._model, tuple(map(torch.tensor, INPUTS[0])))

    @functools.cached_property
    def _module(self):
        return self.exported.module()

    def results(self, x, n):
        module = self._module
        with torch.no_grad():
            return tree_leaves(module(torch.tensor(x), torch.tensor(n)))

    def gradients(self, x, n):
        return run(self._module, x, n)[1]


NUMBER_DTYPES = {bool: "bool", int: "int64", float: "float64"}


def stage(function, *examples):
    """Stages any converted function of NumPy values. Its results come back as NumPy values."""

    class Wrapper(torch.nn.Module):
        def forward(self, *args):
            return function(*args)

    module = torch.export.export(Wrapper(), tuple(map(torch.tensor, examples))).module()
    return lambda *args: tree_map_only(torch.Tensor, torch.Tensor.numpy, module(*map(torch.tensor, args)))
