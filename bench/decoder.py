"""One step of decoding in a language model of Llama's shape, with random weights."""

import importlib
from collections.abc import Callable
from typing import Any

torch = importlib.import_module("torch")  # which the type checker need not have
functional = torch.nn.functional

LAYERS, WIDTH, HIDDEN, HEADS, VOCABULARY = 8, 2048, 5632, 16, 32000
BATCH, CONTEXT = 8, 512
HEAD_WIDTH = WIDTH // HEADS


def weights(*shape: int) -> Any:
    return torch.randn(*shape, dtype=torch.bfloat16) / shape[-1] ** 0.5


def normed(x: Any) -> Any:
    return functional.rms_norm(x, [WIDTH])


class Layer:
    def __init__(self) -> None:
        self.into, self.out = weights(3 * WIDTH, WIDTH), weights(WIDTH, WIDTH)
        self.up, self.down = weights(2 * HIDDEN, WIDTH), weights(WIDTH, HIDDEN)
        self.keys, self.values = (weights(BATCH, HEADS, CONTEXT, HEAD_WIDTH) for _ in range(2))

    def __call__(self, x: Any, position: Any, rotate: Callable[[Any], Any]) -> Any:
        projected = functional.linear(normed(x), self.into)
        query, key, value = projected.view(BATCH, 3, HEADS, 1, HEAD_WIDTH).unbind(1)
        self.keys.index_copy_(2, position, rotate(key))
        self.values.index_copy_(2, position, value)
        attended = functional.scaled_dot_product_attention(rotate(query), self.keys, self.values)
        x = x + functional.linear(attended.reshape(BATCH, WIDTH), self.out)
        gate, up = functional.linear(normed(x), self.up).chunk(2, -1)
        return x + functional.linear(functional.silu(gate) * up, self.down)


class Decoder:
    """Each call decodes the context's last token again, so that all steps do the same work."""

    def __init__(self) -> None:
        self.layers = [Layer() for _ in range(LAYERS)]
        self.embedding = weights(VOCABULARY, WIDTH)
        self.tokens = torch.randint(VOCABULARY, [BATCH])
        self.position = torch.tensor([CONTEXT - 1])
        angles = (CONTEXT - 1) * torch.logspace(0, -4, HEAD_WIDTH // 2).repeat(2)
        self.cos, self.sin = angles.cos().bfloat16(), angles.sin().bfloat16()

    def rotate(self, x: Any) -> Any:
        low, high = x.chunk(2, -1)
        return x * self.cos + torch.cat([-high, low], -1) * self.sin

    def __call__(self) -> None:
        x = functional.embedding(self.tokens, self.embedding)
        for layer in self.layers:
            x = layer(x, self.position, self.rotate)
        torch.argmax(functional.linear(normed(x), self.embedding), -1, out=self.tokens)
