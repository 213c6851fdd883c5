"""Training steps of a perceptron, compiled by XLA."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["XLA_FLAGS"] = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
from harness import report  # noqa: E402


def loss(weights, inputs):
    hidden = jnp.tanh(inputs @ weights[0])
    return jnp.mean((hidden @ weights[1] - jnp.sin(inputs)) ** 2)


@jax.jit
def step(weights, inputs):
    return weights - 0.1 * jax.grad(loss)(weights, inputs)


assert jax.default_backend() == "gpu"
weights = jax.random.normal(jax.random.key(1), (2, 64, 64)) / 8
inputs = jax.random.normal(jax.random.key(2), (32, 64))
for _ in range(3):
    weights = step(weights, inputs)
report({"weights": weights, "spectrum": jnp.fft.fft(inputs)})
