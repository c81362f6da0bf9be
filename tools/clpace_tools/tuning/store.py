"""The tuning file, which the runtimes read, and the measurements beside it, which they do not."""

import fcntl
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

from clpace import _core
from clpace_tools.documents import make_cache_subfolder, read_document, replace_document
from clpace_tools.errors import BadInput
from clpace_tools.tuning.features import ChoiceFeatures, from_json
from clpace_tools.tuning.layer import Layer

VERSION = 1

_MAX_FILE_BYTES = 15 << 20  # the runtimes ignore a file above 16 MiB
_MAX_FOLDER_BYTES = 64 << 20
_OUR_NAMES = re.compile(r"[0-9a-f]{32}(\.measurements)?\.json")

Entries = dict[str, dict[str, Any]]


def _is_choice(entry: object) -> bool:
    return isinstance(entry, dict) and all(type(entry.get(k)) is str for k in ("choice", "source"))


def _are_times(values: Iterable[object]) -> bool:
    return all(type(us) in (int, float) and cast(float, us) >= 0 for us in values)


def _is_measurement(entry: object) -> bool:
    times = entry.get("us") if isinstance(entry, dict) else None
    return isinstance(times, dict) and _are_times(times.values())


_IS_VALID = {"tuning": _is_choice, "measurements": _is_measurement}


def recorded_choices(entry: Mapping[str, Any]) -> dict[str, ChoiceFeatures]:
    """The features of the choices in an entry of a measurements file. Raises ValueError."""
    recorded = entry.get("choices", {})
    if not isinstance(recorded, dict):
        raise ValueError("an entry's choices are not an object")
    return {name: from_json(ChoiceFeatures, value) for name, value in recorded.items()}


def earlier_times(entry: Mapping[str, Any]) -> dict[str, list[float]]:
    """Of the choices in an entry that were timed more than once. Raises ValueError."""
    earlier = entry.get("earlier_us", {})
    if not isinstance(earlier, dict) or not all(
        isinstance(times, list) and _are_times(times) for times in earlier.values()
    ):
        raise ValueError("an entry's earlier times are not lists of times")
    return earlier


def _merged(layer: Layer, saved: Mapping[str, Any]) -> dict[str, Any]:
    """The layer's entry, with the choices that only another process has timed."""
    valid = set(layer.offered) - layer.rejected.keys()
    times = {name: us for name, us in saved["us"].items() if name in valid} | layer.times
    choices, earlier = dict(layer.choices), dict(layer.earlier)
    with suppress(ValueError):
        choices |= {k: v for k, v in recorded_choices(saved).items() if k not in layer.times}
        earlier |= {k: v for k, v in earlier_times(saved).items() if k not in layer.times}
    return {
        "operations": layer.operations,
        "bytes": layer.bytes,
        **({"features": asdict(layer.features)} if layer.features else {}),
        "us": times,
        "earlier_us": {name: earlier[name] for name in times if name in earlier},
        "choices": {name: asdict(choices[name]) for name in times},
        "rejected": layer.rejected,
    }


def _newest(entries: Entries) -> Entries:
    """As many of the last entries as a file has room for."""
    while len(json.dumps({"entries": entries}, indent=1)) > _MAX_FILE_BYTES:
        entries = dict(list(entries.items())[len(entries) // 8 + 1 :])
    return entries


class TuningStore:
    def __init__(self, options: Mapping[str, str]) -> None:
        options = dict(options)
        folder = _core.cache_folder(options)
        if not folder:
            raise BadInput("there is no cache folder to keep the tuning in; give --cache-dir")
        device = _core.select_device(options)
        self._identity = {"device": device.name, "driver": device.driver}
        self._compute_units = device.compute_units
        self.path = Path(folder, _core.tuning_file(options))
        self.measurements_path = self.path.with_suffix(".measurements.json")

    def entries(self) -> Entries:
        return self._read(self.path, "tuning")

    def write_entries(self, entries: Entries) -> None:
        self._write(self.path, "tuning", entries)

    def update_entries(self, old: Entries, new: Entries) -> None:
        """Saves what changed from `old` to `new`, and keeps what other processes saved since."""
        changed = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
        with self._lock():
            others = {key: entry for key, entry in self.entries().items() if key not in changed}
            self.write_entries(others | {key: new[key] for key in new if key in changed})

    def measurements(self) -> Entries:
        return self._read(self.measurements_path, "measurements")

    def resume(self, layers: Iterable[Layer]) -> None:
        """Gives the layers their earlier times. They only steer the search: winners run again."""
        earlier = self.measurements()
        for layer in layers:
            entry = earlier.get(layer.signature, {"us": {}})
            layer.times = {name: entry["us"][name] for name in layer.offered if name in entry["us"]}
            try:
                recorded, layer.earlier = recorded_choices(entry), earlier_times(entry)
            except ValueError as error:
                raise BadInput(
                    f"{self.measurements_path} is damaged: {error}. Mend or remove it"
                ) from error
            for name in layer.times.keys() & recorded.keys():
                geometry, build = recorded[name].geometry, recorded[name].build
                layer.choices[name] = replace(layer.choices[name], geometry=geometry, build=build)

    def write_measurements(self, layers: Iterable[Layer]) -> None:
        with self._lock():
            entries = self.measurements()
            for layer in layers:
                entries[layer.signature] = _merged(layer, entries.pop(layer.signature, {"us": {}}))
            self._write(self.measurements_path, "measurements", entries)

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with ExitStack() as stack:
            # Writing reports a folder that is of no use, and some file systems have no locks.
            with suppress(OSError):
                make_cache_subfolder(self.path.parent)
                folder = os.open(self.path.parent, os.O_RDONLY)
                stack.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX)
            yield

    def _trim_folder(self) -> None:
        """Removes the oldest files of other devices and drivers."""
        with suppress(OSError):
            paths = [x for x in self.path.parent.iterdir() if _OUR_NAMES.fullmatch(x.name)]
            excess = sum(path.stat().st_size for path in paths) - _MAX_FOLDER_BYTES
            for path in sorted(paths, key=lambda path: path.stat().st_mtime):
                if excess > 0 and path not in (self.path, self.measurements_path):
                    excess -= path.stat().st_size
                    path.unlink()

    def _read(self, path: Path, kind: str) -> Entries:
        if not path.exists():
            return {}
        try:
            document = read_document(path, f"clpace-{kind}", VERSION)
            if not {*self._identity, "entries"} <= document.keys():
                raise BadInput(f"{path} lacks its device, driver or entries")
            if any(document[key] != value for key, value in self._identity.items()):
                return {}
            entries = document["entries"]
            if not isinstance(entries, dict) or not all(map(_IS_VALID[kind], entries.values())):
                raise BadInput(f"{path} has a damaged entry")
        except BadInput as error:
            raise BadInput(f"{error}. Mend or remove it") from error
        return entries

    def _write(self, path: Path, kind: str, entries: Entries) -> None:
        header: dict[str, object] = {
            "format": f"clpace-{kind}",
            "version": VERSION,
            **self._identity,
        }
        header["compute_units"] = self._compute_units
        replace_document(path, {**header, "entries": _newest(entries)})
        self._trim_folder()
