"""Continues a text with DistilGPT2 on OpenCL, and checks the tokens against the CPU's.

    pip install tokenizers
    python examples/generate_text.py "The best thing about a small GPU is"

The first call downloads 350 MB of weights.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import onnxruntime

import clpace
from clpace_models import catalog, decoder


def runner_with_cache_on_device(
    session: onnxruntime.InferenceSession,
) -> Callable[[Mapping[str, Any]], list[Any]]:
    """Returns a function like `session.run`, but only the logits come back to the host."""
    binding = session.io_binding()
    logits_name, *cache_names = (output.name for output in session.get_outputs())
    device = clpace.get_tensor_device()

    def run(feeds: Mapping[str, Any]) -> list[Any]:
        for name, value in feeds.items():
            is_bound = isinstance(value, onnxruntime.OrtValue)
            (binding.bind_ortvalue_input if is_bound else binding.bind_cpu_input)(name, value)
        # Bound anew, an output gets new memory of its new size.
        binding.bind_output(logits_name)
        for name in cache_names:
            binding.bind_output(name, *device)
        session.run_with_iobinding(binding)
        logits, *cache = binding.get_outputs()
        return [logits.numpy(), *cache]

    return run


def generate(
    session: onnxruntime.InferenceSession,
    sizes: decoder.Sizes,
    prompt: list[int],
    count: int,
    device_tensors: bool = False,
) -> tuple[list[int], list[float]]:
    """Takes the likeliest token each time. Returns the tokens, and the seconds that each took."""
    plain_run = functools.partial(session.run, None)
    run = runner_with_cache_on_device(session) if device_tensors else plain_run
    tokens, seconds = [], []
    unread, cache = prompt, []
    for _ in range(count):
        began = time.perf_counter()
        feeds = decoder.feeds(sizes, unread, cache, past=len(prompt) + len(tokens) - len(unread))
        logits, *cache = run(feeds)
        seconds.append(time.perf_counter() - began)
        unread = [int(logits[0, -1].argmax())]
        tokens += unread
    return tokens, seconds


def main() -> None:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description="Continue a text with DistilGPT2.")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=32, help="how many to add")
    parser.add_argument(
        "--device-tensors", action="store_true", help="keep the cache on the device"
    )
    arguments = parser.parse_args()

    sizes = decoder.Sizes()
    tokenizer = Tokenizer.from_file(hf_hub_download("distilbert/distilgpt2", "tokenizer.json"))
    prompt = tokenizer.encode(arguments.prompt).ids
    if not prompt or not 0 < arguments.tokens <= sizes.positions - len(prompt):
        parser.error(
            f"give a prompt and at least one token to add, {sizes.positions} at most in all"
        )
    model = catalog.build_decoder(pretrained=True)

    session = clpace.create_session(model, device_tensors=arguments.device_tensors)
    ours, our_times = generate(session, sizes, prompt, arguments.tokens, arguments.device_tensors)
    print(tokenizer.decode(prompt + ours), end="\n\n")

    cpu = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    theirs, cpu_times = generate(cpu, sizes, prompt, arguments.tokens)
    for name, times in ("clpace", our_times), ("CPU provider", cpu_times):
        median, longest = 1e3 * statistics.median(times), 1e3 * max(times[3:], default=0)
        print(f"{name}: a median of {median:.2f} ms a token, and at most {longest:.2f} after three")
    if ours != theirs:
        sys.exit(f"The CPU's text differs: {tokenizer.decode(prompt + theirs)}")
    print("The tokens are the CPU's.")


if __name__ == "__main__":
    main()
