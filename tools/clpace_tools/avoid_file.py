"""The file that names what gives wrong answers on a device. The runtimes read it."""

from collections.abc import Collection, Mapping
from pathlib import Path

from clpace import _core
from clpace_tools.documents import read_document, replace_document
from clpace_tools.errors import BadInput

_FORMAT = "clpace-avoid"
_VERSION = 1


class AvoidFile:
    def __init__(self, options: Mapping[str, str]) -> None:
        options = dict(options)
        device, folder = _core.select_device(options), _core.cache_folder(options)
        self._identity = {"device": device.name, "driver": device.driver}
        self.path = folder and folder / "avoid" / Path(_core.tuning_file(options)).name

    def read(self) -> frozenset[str]:
        """Raises BadInput for a file that the runtimes would ignore."""
        if self.path is None or not self.path.exists():
            return frozenset()
        document = read_document(self.path, _FORMAT, _VERSION)
        if any(document.get(key) != value for key, value in self._identity.items()):
            raise BadInput(f"{self.path} is for another device or driver")
        names = document.get("avoided")
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise BadInput(f"{self.path} has no list of names")
        return frozenset(names)

    def write(self, names: Collection[str]) -> None:
        """With no names, there is no file."""
        if names and self.path is None:
            raise BadInput("there is no cache folder to note what is wrong in; give --cache-dir")
        if names and self.path is not None:
            header = {"format": _FORMAT, "version": _VERSION, **self._identity}
            replace_document(self.path, {**header, "avoided": sorted(names)})
        elif self.path is not None and self.path.exists():
            try:
                self.path.unlink()
            except OSError as error:
                raise BadInput(f"cannot remove {self.path}: {error.strerror}") from error
