"""The encoders, with the layers and parameter names of Hugging Face's Transformers."""

from functools import partial

from clpace_models.builder import Builder
from clpace_models.layers import Tensor

_MOST_TOKENS = 512
_MOST_FRAMES = 3000

# Untrained branches are damped, or the tokens would all become alike.
_BRANCH_GAIN = 0.5


def token_ids(batch: int, tokens: int) -> Tensor:
    if not 1 <= tokens <= _MOST_TOKENS:
        raise ValueError(f"the size must be from 1 to {_MOST_TOKENS} tokens, not {tokens}")
    return Tensor("input", (batch, tokens), channels_last=True, dtype="int64")


def spectrogram(batch: int, frames: int) -> Tensor:
    if not 1 <= frames <= _MOST_FRAMES:
        raise ValueError(f"the size must be from 1 to {_MOST_FRAMES} frames, not {frames}")
    return Tensor("input", (batch, 80, frames))


def _add_projection(net: Builder, name: str, x: Tensor, branch: Tensor) -> Tensor:
    return net.add(f"{name}.add", x, net.dense(name, branch, x.channels, gain=_BRANCH_GAIN))


def _add_perceptron(net: Builder, names: tuple[str, str], x: Tensor, source: Tensor) -> Tensor:
    hidden = net.dense(names[0], source, 4 * x.channels, activation="gelu")
    return _add_projection(net, names[1], x, hidden)


def vit_b16(net: Builder, x: Tensor) -> list[Tensor]:
    norm = partial(net.layer_norm, epsilon=1e-12)
    name = "vit.embeddings"
    x = net.conv(
        f"{name}.patch_embeddings.projection", x, 768, 16, 16, padding=0, activation="none"
    )
    x = net.move_channels(f"{name}.tokens", net.flatten(f"{name}.patches", x))
    x = net.prepend_token(f"{name}.cls_token", x)
    x = net.add_positions(name, x, net.table(f"{name}.position_embeddings", *x.shape[1:]))
    for index in range(12):
        name = f"vit.encoder.layer.{index}"
        y = net.self_attention(
            f"{name}.attention.attention", norm(f"{name}.layernorm_before", x), 12
        )
        x = _add_projection(net, f"{name}.attention.output.dense", x, y)
        names = f"{name}.intermediate.dense", f"{name}.output.dense"
        x = _add_perceptron(net, names, x, norm(f"{name}.layernorm_after", x))
    return [net.dense("classifier", net.first_token("pooled", norm("vit.layernorm", x)), 1000)]


def minilm(net: Builder, ids: Tensor) -> list[Tensor]:
    """all-MiniLM-L6-v2 on one segment with no padding, and so no mask. Ends in hidden states."""
    norm = partial(net.layer_norm, epsilon=1e-12)
    words = net.table("embeddings.word_embeddings.weight", 30522, 384)
    positions = net.table("embeddings.position_embeddings.weight", _MOST_TOKENS, 384)
    segments = net.table("embeddings.token_type_embeddings.weight", 2, 384)
    x = net.embed("embeddings.words", ids, words)
    x = norm("embeddings.LayerNorm", net.add_positions("embeddings", x, positions + segments[0]))
    for index in range(6):
        name = f"encoder.layer.{index}"
        y = net.self_attention(f"{name}.attention.self", x, 12)
        x = _add_projection(net, f"{name}.attention.output.dense", x, y)
        x = norm(f"{name}.attention.output.LayerNorm", x)
        x = _add_perceptron(net, (f"{name}.intermediate.dense", f"{name}.output.dense"), x, x)
        x = norm(f"{name}.output.LayerNorm", x)
    return [x]


def whisper_tiny_encoder(net: Builder, x: Tensor) -> list[Tensor]:
    norm = partial(net.layer_norm, epsilon=1e-5)
    x = net.conv("conv1", x, 384, 3, activation="gelu")
    x = net.move_channels("tokens", net.conv("conv2", x, 384, 3, 2, activation="gelu"))
    x = net.add_positions("placed", x, net.table("embed_positions.weight", _MOST_FRAMES // 2, 384))
    projections = "q_proj", "k_proj", "v_proj"
    for index in range(4):
        name = f"layers.{index}"
        y = norm(f"{name}.self_attn_layer_norm", x)
        y = net.self_attention(f"{name}.self_attn", y, 6, projections, key_bias=False)
        x = _add_projection(net, f"{name}.self_attn.out_proj", x, y)
        y = norm(f"{name}.final_layer_norm", x)
        x = _add_perceptron(net, (f"{name}.fc1", f"{name}.fc2"), x, y)
    return [norm("layer_norm", x)]
