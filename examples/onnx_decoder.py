"""Exports a greedy decoder, written in plain NumPy, to ONNX, and runs it in onnxruntime.

The model reads a prompt of any length and stops at the end token, so the length of its output depends on the data.
Needs the `onnx` extra. Give a path to keep the model: python examples/onnx_decoder.py decoder.onnx
"""

import sys

import numpy as np
import onnx
import onnxruntime

import autograph as ag

VOCABULARY, WIDTH, END = 12, 16, 0


class Decoder:
    """A recurrent network, with random weights in place of trained ones."""

    def __init__(self, rng):
        self.embedding = rng.standard_normal((VOCABULARY, WIDTH))
        self.recurrent = 0.4 * rng.standard_normal((WIDTH, WIDTH))
        self.projection = rng.standard_normal((VOCABULARY, WIDTH))

    def step(self, state, token):
        return np.tanh(self.embedding[token] + self.recurrent @ state)

    def decode(self, prompt, limit):
        state = np.zeros(WIDTH)
        for token in prompt:
            state = self.step(state, token)
        tokens = np.zeros(limit, np.int64)
        for count in range(limit):
            token = np.argmax(self.projection @ state)
            if token == END:
                return tokens[:count]
            tokens[count] = token
            state = self.step(state, token)
        return tokens


def main(path=None):
    decoder = Decoder(np.random.default_rng(0))
    concrete = ag.function(decoder.decode).get_concrete_function(ag.ArraySpec((None,), np.int64), np.int64(0))
    model = ag.to_onnx(concrete)
    onnx.checker.check_model(model, full_check=True)
    if path:
        onnx.save(model, path)

    session = onnxruntime.InferenceSession(model.SerializeToString())
    for prompt in (np.array([3]), np.array([5, 1, 7]), np.array([2, 2, 9, 4, 11])):
        (tokens,) = session.run(None, {"prompt": prompt, "limit": np.array(20)})
        assert np.array_equal(tokens, decoder.decode(prompt, 20))
        print(prompt, "->", tokens)


if __name__ == "__main__":
    main(*sys.argv[1:])
