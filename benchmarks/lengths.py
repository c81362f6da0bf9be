"""Times the first run at a new length against a repeated one, through ONNX Runtime.

    python benchmarks/lengths.py [attention] [decoder] [MINILM.onnx] [--precision fp16]

After three lengths as a warm-up, each of 40 new ones is run once, and then five more times.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np

import clpace
from clpace_models import decoder

WARM_UPS = 3
REPEATS = 5
LENGTHS = [32, 48, 64, *map(int, np.random.default_rng(0).permutation(range(65, 257))[:40])]
PROMPT = 16


def attention() -> tuple[bytes, Iterator[decoder.Feeds]]:
    sizes = decoder.Sizes(heads=4, width=96)
    # Making an input just before a run would slow that run, at any length.
    noise = np.random.default_rng(0).standard_normal((1, max(LENGTHS), sizes.width), np.float32)
    feeds = ({"x": noise[:, :length]} for length in LENGTHS)
    return decoder.attention_block(sizes, decoder.seeded_parameters()), feeds


def decoding() -> tuple[bytes, Iterator[decoder.Feeds]]:
    """One token at a time, with a cache that grows by one."""
    sizes = decoder.Sizes()

    def feeds(past: int) -> decoder.Feeds:
        cache = np.ones((1, sizes.heads, past, sizes.head_width), np.float32)
        return decoder.feeds(sizes, [past], [cache] * len(sizes.cached))

    model = decoder.decoder(sizes, decoder.seeded_parameters())
    return model, map(feeds, range(PROMPT, PROMPT + len(LENGTHS)))


def sentences(path: str) -> tuple[str, Iterator[decoder.Feeds]]:
    def feeds(length: int) -> decoder.Feeds:
        ones = np.ones((1, length), np.int64)
        return {"input_ids": 1000 * ones, "attention_mask": ones, "token_type_ids": 0 * ones}

    return path, map(feeds, LENGTHS)


def measure(name: str, precision: str) -> None:
    built_in = {"attention": attention, "decoder": decoding}
    model, all_feeds = built_in[name]() if name in built_in else sentences(name)
    session = clpace.create_session(model, precision=precision, log_level="error")

    def milliseconds(feeds: decoder.Feeds) -> float:
        began = time.perf_counter()
        session.run(None, feeds)
        return 1e3 * (time.perf_counter() - began)

    times = [
        (milliseconds(feeds), np.median([milliseconds(feeds) for _ in range(REPEATS)]))
        for feeds in all_feeds
    ]
    first, repeated = np.transpose(times[WARM_UPS:])
    report = clpace.reports()[-1]
    print(f"{name}: {report['launches']} launches on {report['device']}")
    print(f"  compiled {report['open_programs']} times with open sizes")
    print(f"{'':24}{'median':>9}{'least':>9}{'most':>9}")
    for label, values in {
        "first run, ms": first,
        "repeated run, ms": repeated,
        "difference, ms": first - repeated,
        "ratio": first / repeated,
    }.items():
        print(f"  {label:22}{np.median(values):9.3f}{values.min():9.3f}{values.max():9.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=["attention", "decoder"])
    parser.add_argument("--precision", default="fp32")
    arguments = parser.parse_args()
    for each in arguments.models:
        measure(each, arguments.precision)
