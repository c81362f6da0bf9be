"""The convolutional networks. Classifiers end in logits; the ResNets use timm's parameter names."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from clpace_models.builder import Builder
from clpace_models.layers import Tensor

_CLASSES = 1000

# Untrained residual branches are damped, or each block would double the signal's power.
_BRANCH_GAIN = 0.4
# An untrained gate is half open.
_GATED_GAIN = 2.0
# SiLU keeps a quarter of a small signal's power, and half of a large one's as a rectifier does.
_STEM_GAIN = 5.0


def _classifier(net: Builder, x: Tensor) -> list[Tensor]:
    return [net.dense("fc", net.global_average_pool("global_pool", x), _CLASSES)]


def _depthwise(net: Builder, name: str, x: Tensor, stride: int) -> Tensor:
    return net.conv(name, x, x.channels, 3, stride, depthwise=True, activation="relu6")


def mobilenet_v1(net: Builder, x: Tensor) -> list[Tensor]:
    x = net.conv("stem", x, 32, 3, 2, activation="relu6")
    widths = [64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
    for index, channels in enumerate(widths):
        stride = 2 if index > 0 and channels > x.channels else 1
        x = _depthwise(net, f"block{index}.depthwise", x, stride)
        x = net.conv(f"block{index}.pointwise", x, channels, activation="relu6")
    return _classifier(net, x)


def _inverted_residual(
    net: Builder, name: str, x: Tensor, expansion: int, channels: int, stride: int
) -> Tensor:
    y = x
    if expansion > 1:
        y = net.conv(f"{name}.expand", y, x.channels * expansion, activation="relu6")
    y = _depthwise(net, f"{name}.depthwise", y, stride)
    if stride > 1 or channels != x.channels:
        return net.conv(f"{name}.project", y, channels, activation="none")
    y = net.conv(f"{name}.project", y, channels, activation="none", gain=_BRANCH_GAIN)
    return net.add(f"{name}.add", x, y)


def mobilenet_v2(net: Builder, x: Tensor) -> list[Tensor]:
    x = net.conv("stem", x, 32, 3, 2, activation="relu6")
    x = _inverted_residual(net, "stage0.0", x, 1, 16, 1)
    stages = [(24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for stage, (channels, blocks, first_stride) in enumerate(stages, 1):
        for block in range(blocks):
            stride = first_stride if block == 0 else 1
            x = _inverted_residual(net, f"stage{stage}.{block}", x, 6, channels, stride)
    return _classifier(net, net.conv("head", x, 1280, activation="relu6"))


def _squeeze_and_excite(net: Builder, name: str, x: Tensor, squeezed: int) -> Tensor:
    gate = net.global_average_pool(f"{name}.pool", x, keeps_rank=True)
    gate = net.conv(f"{name}.reduce", gate, squeezed, activation="silu")
    gate = net.conv(f"{name}.gate", gate, x.channels, activation="sigmoid", gain=_BRANCH_GAIN)
    return net.multiply(f"{name}.scale", gate, x)


def _gated_inverted_residual(
    net: Builder, name: str, x: Tensor, expansion: int, channels: int, size: int, stride: int
) -> Tensor:
    conv = partial(net.conv, activation="silu")
    y = conv(f"{name}.expand", x, x.channels * expansion) if expansion > 1 else x
    y = conv(f"{name}.depthwise", y, y.channels, size, stride, depthwise=True)
    y = _squeeze_and_excite(net, f"{name}.excite", y, x.channels // 4)
    if stride > 1 or channels != x.channels:
        return conv(f"{name}.project", y, channels, activation="none", gain=_GATED_GAIN)
    y = conv(f"{name}.project", y, channels, activation="none", gain=_GATED_GAIN * _BRANCH_GAIN)
    return net.add(f"{name}.add", y, x)


def efficientnet_b0(net: Builder, x: Tensor) -> list[Tensor]:
    """As torchvision has it, with the same padding on every side."""
    x = net.conv("stem", x, 32, 3, 2, activation="silu", gain=_STEM_GAIN)
    x = _gated_inverted_residual(net, "stage0.0", x, 1, 16, 3, 1)
    stages = [(24, 2, 3, 2), (40, 2, 5, 2), (80, 3, 3, 2), (112, 3, 5, 1), (192, 4, 5, 2)]
    for stage, (channels, blocks, size, first_stride) in enumerate([*stages, (320, 1, 3, 1)], 1):
        for block in range(blocks):
            stride = first_stride if block == 0 else 1
            x = _gated_inverted_residual(net, f"stage{stage}.{block}", x, 6, channels, size, stride)
    return _classifier(net, net.conv("head", x, 1280, activation="silu"))


def convnext_tiny(net: Builder, x: Tensor) -> list[Tensor]:
    """As torchvision has it, with the channels moved last for each norm and perceptron."""
    norm = partial(net.layer_norm, epsilon=1e-6)
    patches = partial(net.conv, activation="none", padding=0)

    def image_norm(name: str, x: Tensor) -> Tensor:
        return net.move_channels(f"{name}.first", norm(name, net.move_channels(f"{name}.last", x)))

    def block(name: str, x: Tensor) -> Tensor:
        y = net.conv(f"{name}.depthwise", x, x.channels, 7, depthwise=True, activation="none")
        y = norm(f"{name}.norm", net.move_channels(f"{name}.last", y))
        y = net.dense(f"{name}.expand", y, 4 * x.channels, activation="gelu")
        y = net.move_channels(f"{name}.first", net.dense(f"{name}.project", y, x.channels))
        return net.add(f"{name}.add", net.scale(f"{name}.scale", y, _BRANCH_GAIN), x)

    x = image_norm("stem.norm", patches("stem", x, 96, 4, 4))
    for stage, blocks in enumerate([3, 3, 9, 3]):
        if stage > 0:
            x = image_norm(f"stage{stage}.norm", x)
            x = patches(f"stage{stage}.downsample", x, 2 * x.channels, 2, 2)
        for index in range(blocks):
            x = block(f"stage{stage}.{index}", x)
    return [net.dense("fc", norm("norm", net.global_average_pool("global_pool", x)), _CLASSES)]


def _fire(net: Builder, name: str, x: Tensor, squeezed: int) -> Tensor:
    x = net.conv(f"{name}.squeeze", x, squeezed)
    narrow = net.conv(f"{name}.expand1x1", x, 4 * squeezed)
    wide = net.conv(f"{name}.expand3x3", x, 4 * squeezed, 3)
    return net.concat(f"{name}.concat", narrow, wide)


def squeezenet(net: Builder, x: Tensor) -> list[Tensor]:
    """Version 1.1."""
    x = net.conv("stem", x, 64, 3, 2, padding=0)
    for stage, widths in enumerate([(16, 16), (32, 32), (48, 48, 64, 64)], 1):
        x = net.max_pool(f"stage{stage}.pool", x, 3, 2)
        for index, squeezed in enumerate(widths):
            x = _fire(net, f"stage{stage}.fire{index}", x, squeezed)
    return [net.global_average_pool("global_pool", net.conv("classifier", x, _CLASSES))]


def _resnet_blocks(depths: Sequence[int]) -> Iterator[tuple[str, int, int]]:
    """Yields each block's name, width and stride."""
    for stage, depth in enumerate(depths):
        for block in range(depth):
            yield f"layer{stage + 1}.{block}", 64 << stage, 2 if stage > 0 and block == 0 else 1


def _basic(width: int, stride: int) -> list[tuple[int, int, int]]:
    """The channels, size and stride of each convolution in a block."""
    return [(width, 3, stride), (width, 3, 1)]


def _bottleneck(width: int, stride: int) -> list[tuple[int, int, int]]:
    return [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]


def _branch(net: Builder, name: str, x: Tensor, convs: Sequence[tuple[int, int, int]]) -> Tensor:
    for number, conv in enumerate(convs, 1):
        last = number == len(convs)
        x = net.conv(
            f"{name}.conv{number}",
            x,
            *conv,
            norm=f"{name}.bn{number}",
            activation="none" if last else "relu",
            gain=_BRANCH_GAIN if last else None,
        )
    return x


def _downsample(net: Builder, name: str, x: Tensor, channels: int, stride: int) -> Tensor:
    conv, norm = f"{name}.downsample.0", f"{name}.downsample.1"
    return net.conv(conv, x, channels, 1, stride, activation="none", norm=norm)


def _resnet(
    block: Callable[[int, int], list[tuple[int, int, int]]],
    depths: Sequence[int],
    net: Builder,
    x: Tensor,
) -> list[Tensor]:
    x = net.max_pool("maxpool", net.conv("conv1", x, 64, 7, 2, norm="bn1"), 3, 2, 1)
    for name, width, stride in _resnet_blocks(depths):
        y = _branch(net, name, x, block(width, stride))
        if y.shape != x.shape:
            x = _downsample(net, name, x, y.channels, stride)
        x = net.add(f"{name}.add", y, x, "relu")
    return _classifier(net, x)


resnet18 = partial(_resnet, _basic, (2, 2, 2, 2))
bottleneck_resnet = partial(_resnet, _bottleneck)
resnet50 = partial(bottleneck_resnet, (3, 4, 6, 3))


def resnet50_v2(net: Builder, x: Tensor) -> list[Tensor]:
    """The pre-activation ResNet-50."""
    x = net.max_pool("maxpool", net.conv("conv1", x, 64, 7, 2, activation="none"), 3, 2, 1)
    for name, width, stride in _resnet_blocks((3, 4, 6, 3)):
        activated = net.norm_relu(f"{name}.preact", x)
        y = _branch(net, name, activated, _bottleneck(width, stride))
        if y.shape != x.shape:
            x = _downsample(net, name, activated, y.channels, stride)
        x = net.add(f"{name}.add", y, x)
    return _classifier(net, net.norm_relu("norm", x))


def yolov4_tiny(net: Builder, x: Tensor) -> list[Tensor]:
    """Ends in the raw predictions of the coarse head and the fine one, for COCO's 80 classes."""
    conv = partial(net.conv, activation="leaky_relu")

    def head(name: str, x: Tensor, channels: int) -> Tensor:
        anchors, fields = 3, 85
        x = conv(f"{name}.conv", x, channels, 3)
        return net.conv(f"{name}.predict", x, anchors * fields, activation="none")

    x = conv("stem2", conv("stem1", x, 32, 3, 2), 64, 3, 2)
    for stage, channels in enumerate([64, 128, 256], 1):
        name, half = f"stage{stage}", channels // 2
        x = conv(f"{name}.conv1", x, channels, 3)
        first = conv(f"{name}.conv2", net.slice(f"{name}.half", x, half, channels), half, 3)
        second = conv(f"{name}.conv3", first, half, 3)
        features = conv(f"{name}.conv4", net.concat(f"{name}.inner", second, first), channels)
        x = net.max_pool(f"{name}.pool", net.concat(f"{name}.outer", x, features), 2, 2)
    x = conv("neck2", conv("neck1", x, 512, 3), 256)
    coarse = head("coarse", x, 512)
    x = net.upsample("upsample", conv("lateral", x, 128), 2)
    return [coarse, head("fine", net.concat("route", x, features), 256)]
