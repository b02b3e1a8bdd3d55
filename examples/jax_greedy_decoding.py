"""Greedy decoding that stops at the end token, under `jax.jit` and `jax.vmap`."""

import jax
import jax.numpy as jnp

import autograph as ag

VOCABULARY, HIDDEN, MAX_LENGTH, END = 12, 16, 20, 0


@ag.convert
def decode(params, token):
    tokens, hidden = jnp.full(MAX_LENGTH, END), jnp.zeros(HIDDEN)
    for position in range(MAX_LENGTH):
        hidden = jnp.tanh(params["embedding"][token] + hidden @ params["recurrent"])
        token = jnp.argmax(hidden @ params["output"])
        if token == END:
            return tokens, position
        tokens[position] = token
    return tokens, MAX_LENGTH


if __name__ == "__main__":
    shapes = {"embedding": (VOCABULARY, HIDDEN), "recurrent": (HIDDEN, HIDDEN), "output": (HIDDEN, VOCABULARY)}
    params = {name: jax.random.normal(jax.random.key(seed), shapes[name]) for seed, name in enumerate(shapes)}
    prompts = jnp.arange(1, 6)
    sequences, lengths = jax.jit(jax.vmap(decode, in_axes=(None, 0)))(params, prompts)
    for prompt, tokens, length in zip(prompts, sequences, lengths, strict=True):
        print(f"{prompt} -> {tokens[:length]}")
