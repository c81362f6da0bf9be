"""The picture in docs/architecture.md is the truth about which folder includes which."""

import graphlib
import re

from core.child import ROOT


def drawn_edges():
    page = (ROOT / "docs" / "architecture.md").read_text()
    edges = {}
    for users, used in re.findall(r"^  ([\w &]+) --> ([\w &]+)$", page, re.MULTILINE):
        for user in users.split(" & "):
            edges.setdefault(user.strip("_"), set()).update(x.strip("_") for x in used.split(" & "))
    return edges


def test_includes_follow_the_picture_which_has_no_cycle():
    edges = drawn_edges()
    reachable = {}
    for folder in graphlib.TopologicalSorter(edges).static_order():
        reachable[folder] = {folder}.union(*(reachable[used] for used in edges.get(folder, ())))

    source = ROOT / "csrc"
    assert set(reachable) == {path.name for path in source.iterdir() if path.is_dir()}
    for path in [*source.glob("*/**/*.cc"), *source.glob("*/**/*.h")]:
        included = set(re.findall(r'#include "(\w+)/', path.read_text()))
        assert included <= reachable[path.relative_to(source).parts[0]], path
