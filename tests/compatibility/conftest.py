import json
from pathlib import Path

import pytest

from clpace.library import call
from compatibility import subject
from tools.conftest import command  # noqa: F401

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/interface.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    """The folder of what one release wrote."""
    return request.param


@pytest.fixture
def interface(release):
    return json.loads((release / "interface.json").read_text())


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    subject.furnish(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def install(release):
    """Puts a released tuning or measurements file in the cache folder, and returns its entries.

    Only the header changes, to name the device at hand.
    """

    def put(kind):
        options = {"cache_dir": "cache"}
        device = call("select_device", options=options)
        document = json.loads((release / f"{kind}.json").read_text())
        path = Path("cache", call("tuning_file", options=options))
        path = path if kind == "tuning" else path.with_suffix(f".{kind}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        header = {"device": device["name"], "driver": device["driver"]}
        path.write_text(json.dumps(document | header))
        return document["entries"]

    return put


@pytest.fixture
def cpu_device():
    if call("select_device", options={})["type"] != "cpu":
        pytest.skip("the files were tuned on a CPU, and a GPU is offered other choices")
