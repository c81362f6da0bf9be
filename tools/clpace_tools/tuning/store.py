"""The tuning file, which the runtimes read, and the measurements beside it, which they do not."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from clpace import _core
from clpace_tools.documents import read_document, replace_document
from clpace_tools.errors import BadInput
from clpace_tools.tuning.features import ChoiceFeatures, from_json
from clpace_tools.tuning.layer import Layer

VERSION = 1

Entries = dict[str, dict[str, Any]]


def _is_choice(entry: object) -> bool:
    return isinstance(entry, dict) and all(type(entry.get(k)) is str for k in ("choice", "source"))


def _is_measurement(entry: object) -> bool:
    times = entry.get("us") if isinstance(entry, dict) else None
    return isinstance(times, dict) and all(
        type(us) in (int, float) and us >= 0 for us in times.values()
    )


_IS_VALID = {"tuning": _is_choice, "measurements": _is_measurement}


def recorded_choices(entry: Mapping[str, Any]) -> dict[str, ChoiceFeatures]:
    """The features of the choices in an entry of a measurements file. Raises ValueError."""
    recorded = entry.get("choices", {})
    if not isinstance(recorded, dict):
        raise ValueError("an entry's choices are not an object")
    return {name: from_json(ChoiceFeatures, value) for name, value in recorded.items()}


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

    def measurements(self) -> Entries:
        return self._read(self.measurements_path, "measurements")

    def resume(self, layers: Iterable[Layer]) -> None:
        """Gives the layers their earlier times. They only steer the search: winners run again."""
        earlier = self.measurements()
        for layer in layers:
            entry = earlier.get(layer.signature, {"us": {}})
            layer.times = {name: entry["us"][name] for name in layer.offered if name in entry["us"]}
            try:
                recorded = recorded_choices(entry)
            except ValueError as error:
                raise BadInput(
                    f"{self.measurements_path} is damaged: {error}. Mend or remove it"
                ) from error
            for name in layer.times.keys() & recorded.keys():
                layer.note_geometry(name, recorded[name].geometry)

    def write_measurements(self, layers: Iterable[Layer]) -> None:
        entries = self.measurements()
        for layer in layers:
            entries[layer.signature] = {
                "operations": layer.operations,
                "bytes": layer.bytes,
                **({"features": asdict(layer.features)} if layer.features else {}),
                "us": layer.times,
                "choices": {name: asdict(layer.choices[name]) for name in layer.times},
                "rejected": layer.rejected,
            }
        self._write(self.measurements_path, "measurements", entries)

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
        replace_document(path, {**header, "entries": entries})
