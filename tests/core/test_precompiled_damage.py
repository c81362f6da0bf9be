"""Seeded damage to precompiled files and EPContext models: a clear error, or the right answer."""

import collections
import os
import random
import re
import resource
from pathlib import Path

import onnx
import pytest

import archives
from core.child import Child
from core.subjects import LONG, OnnxSubject, TfliteSubject
from core.test_precompiled import record
from ort.test_ep_context import attribute, generate

CASES = 2000 if LONG else 100
SPARE_BYTES = 1 << 30
CPU_SECONDS = CASES * 3
HUGE = (2**31 - 1, 2**32, 2**40, 2**63 - 1, 2**63, 2**64 - 1)
ODD_NUMBERS = (b"0", b"-1", b"1", b"1e308", b"2147483647", b"9" * 20, b"null", b"[" * 100_000)


def damaged(data, dice):
    at = dice.randrange(len(data) if dice.random() < 0.5 else min(len(data), 100))
    before, flipped = data[:at], bytes([data[at] ^ dice.randrange(1, 256)])
    count = before[: at // 8 * 8] + archives.number(dice.choice(HUGE)) + data[at // 8 * 8 + 8 :]
    return dice.choice([before, before + flipped + data[at + 1 :], count])


def with_damaged_directory(sealed, dice):
    directory, contents = archives.split(sealed)
    return archives.join(damaged(directory, dice), contents)


def with_damaged_decisions(sealed, dice):
    """In the manifest or a flush schedule, with every checksum right."""

    def edit(text):
        numbers = list(re.finditer(rb"(?<=[:,\[])[-+.e\d]+", text))
        if not numbers or dice.random() < 0.5:
            return damaged(text, dice)
        start, end = dice.choice(numbers).span()
        return text[:start] + dice.choice(ODD_NUMBERS) + text[end:]

    names = [name for name in archives.entries(sealed) if re.match("manifest|cache/", name)]
    return archives.replaced(sealed, dice.choice(names), edit)


def with_entries_lost(sealed, dice):
    entries = archives.entries(sealed)
    name = dice.choice(list(entries))
    if name.startswith("weights/") and dice.random() < 0.5:
        return archives.seal(entries | {name: entries[name][:-4]})
    return archives.seal({key: content for key, content in entries.items() if key != name})


def with_forged_graph(sealed, dice):
    return archives.replaced(sealed, "graph/0", lambda graph: damaged(graph, dice))


KINDS = (damaged, with_damaged_directory, with_damaged_decisions, with_entries_lost)


class PrecompiledFile:
    kinds = KINDS

    def __init__(self, subject, folder):
        self.subject, self.file = subject, folder / "model.clpace"
        record(subject, self.file)
        self.sealed = self.file.read_bytes()

    def open(self, sealed):
        self.file.write_bytes(sealed)
        return self.subject.open(precompiled=self.file)


class ContextModel:
    kinds = (*KINDS, with_forged_graph)

    def __init__(self, subject, folder):
        self.subject, self.folder = subject, folder
        self.model = onnx.load(generate(subject.model, folder / "model.onnx", embed_mode="0"))
        self.sealed = (folder / "model.clpace").read_bytes()

    def open(self, sealed):
        """The node's own copy of the checksum is made right too."""
        (node,), embeds = self.model.graph.node, len(sealed) % 2
        attribute(node, "partition_name").s = archives.checksum(sealed) + b"_0"
        attribute(node, "embed_mode").i = embeds
        attribute(node, "ep_cache_context").s = sealed if embeds else b"model.clpace"
        (self.folder / "model.clpace").write_bytes(sealed)
        self.subject.model = self.folder / "model.onnx"
        onnx.save(self.model, self.subject.model)
        return self.subject.open()


def limit_resources():
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)


def outcomes(carrier_type, subject_type, folder):
    subject = subject_type()
    subject.check_on_opencl()  # so that what a file lacks is in the cache folder
    carrier = carrier_type(subject, folder)
    limit_resources()
    seen = collections.Counter()
    for seed in range(CASES):
        kind = carrier.kinds[seed % len(carrier.kinds)]
        sealed = kind(carrier.sealed, random.Random(seed))
        try:
            session = carrier.open(sealed)
        except Exception as error:
            # A forged graph is another model: it has no right answer, and must only do no harm.
            message = error.object.decode(errors="replace") if hasattr(error, "object") else error
            named = re.search(r"(model\.clpace|EPContext node '.*') is refused: ", str(message))
            assert named or kind is with_forged_graph, (seed, message)
            seen[kind.__name__, "refused"] += 1
        else:
            if kind is not with_forged_graph:
                subject.check(session)
            seen[kind.__name__, "accepted"] += 1
            del session
    return seen


@pytest.mark.parametrize(
    ("carrier", "subject"),
    [(PrecompiledFile, TfliteSubject), (PrecompiledFile, OnnxSubject), (ContextModel, OnnxSubject)],
)
def test_damage_gives_a_clear_error_or_the_right_answer(carrier, subject, tmp_path):
    seen = Child(outcomes, (carrier, subject, tmp_path), {}).result()
    print(sorted(seen.items()))
    assert all(seen[kind.__name__, "refused"] for kind in carrier.kinds)
    assert seen["damaged", "accepted"] == 0
    assert seen["with_damaged_decisions", "accepted"] > 0
    assert seen["with_entries_lost", "accepted"] > 0
