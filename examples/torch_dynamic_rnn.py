"""An RNN over padded sequences, exported once and then run, and differentiated, at other lengths and batch sizes."""

import torch

import autograph as ag


class DynamicRNN(torch.nn.Module):
    def __init__(self, features, hidden):
        super().__init__()
        self.input = torch.nn.Linear(features, hidden)
        self.recurrent = torch.nn.Linear(hidden, hidden, bias=False)

    @ag.convert
    def forward(self, inputs, lengths):
        """`inputs` is (time, batch, features). The loop stops at the end of the longest sequence."""
        state = inputs.new_zeros(inputs.shape[1], self.input.out_features)
        for step in range(lengths.max()):
            new_state = torch.tanh(self.input(inputs[step]) + self.recurrent(state))
            state = torch.where((step < lengths)[:, None], new_state, state)
        return state


if __name__ == "__main__":
    torch.manual_seed(0)
    model = DynamicRNN(features=3, hidden=4)
    time, batch = torch.export.Dim("time"), torch.export.Dim("batch")
    example = torch.randn(5, 2, 3), torch.tensor([5, 2])
    exported = torch.export.export(model, example, dynamic_shapes=({0: time, 1: batch}, {0: batch})).module()

    inputs, lengths = torch.randn(9, 3, 3), torch.tensor([7, 0, 4])
    results = [module(inputs, lengths) for module in (exported, model)]
    gradients = [torch.autograd.grad(result.sum(), model.recurrent.weight) for result in results]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*gradients)
    print(results[0].detach())
