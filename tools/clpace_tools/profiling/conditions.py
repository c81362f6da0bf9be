"""The state of the machine around a run. Everything here only reads."""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

# A pinned clock's reading still wavers a little.
CLOCK_TOLERANCE = 0.05
_BUSY_CORES = 0.5
# How their names begin. The last three are AMD's.
_FIXED_GOVERNORS = ("performance", "userspace", "high", "low", "profile_")


@dataclass(frozen=True)
class Clock:
    kind: Literal["cpu", "device"]  # a device is a GPU, or whatever else devfreq scales
    mhz: float
    min_mhz: float | None
    max_mhz: float | None  # the limit in force, which cooling may have lowered
    governor: str | None
    pin_command: str

    @property
    def pinned(self) -> bool:
        if self.governor is None:  # NVML does not say whether clocks are locked
            return self.mhz == self.max_mhz
        has_one_step = self.min_mhz is not None and self.min_mhz == self.max_mhz
        return has_one_step or self.governor.startswith(_FIXED_GOVERNORS)

    def __str__(self) -> str:
        limit = f" of {self.max_mhz:,.0f}" if self.max_mhz else ""
        return f"{self.mhz:,.0f}{limit} MHz" + (f", {self.governor}" if self.governor else "")


@dataclass(frozen=True)
class Readings:
    clocks: dict[str, Clock]
    celsius: dict[str, float]


def read_machine(sysfs: Path) -> Readings:
    readings = Readings(dict(_sysfs_clocks(sysfs)), dict(_temperatures(sysfs)))
    _add_nvml(readings)
    return readings


def differ(mhz: float, other_mhz: float) -> bool:
    return abs(mhz - other_mhz) > CLOCK_TOLERANCE * max(mhz, other_mhz)


def warnings_for(before: Readings, after: Readings, other_load: float | None) -> list[str]:
    warnings = []
    if not after.clocks:
        warnings.append("No clock can be read here, so a change in clocks would go unnoticed.")
    moved = {
        name: f"{name} went from {before.clocks[name].mhz:,.0f} to {clock.mhz:,.0f} MHz"
        for name, clock in after.clocks.items()
        if name in before.clocks and differ(before.clocks[name].mhz, clock.mhz)
    }
    if moved:
        warnings.append(f"Clocks moved during the run: {'; '.join(moved.values())}.")
    by_command: dict[str, list[str]] = {}
    for name, clock in after.clocks.items():
        if not clock.pinned or (name in moved and clock.governor is None):
            by_command.setdefault(clock.pin_command, []).append(name)
    for command, names in by_command.items():
        warnings.append(f"Not pinned: {', '.join(names)}. To pin: {command}")
    if other_load is not None and other_load > _BUSY_CORES:
        warnings.append(f"Other processes kept {other_load:.1f} cores busy during the run.")
    return warnings


class LoadMeter:
    """Measures how many cores other processes keep busy, from its creation on."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._busy_at_start = _others_cpu_seconds()

    def cores(self) -> float | None:
        busy = _others_cpu_seconds()
        if busy is None or self._busy_at_start is None:
            return None
        return max(0, busy - self._busy_at_start) / (time.monotonic() - self._start)


def _others_cpu_seconds() -> float | None:
    fields = (_text(Path("/proc/stat")) or "").split()
    if not fields:
        return None
    user, nice, system = map(int, fields[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - time.process_time()


def _sysfs_clocks(sysfs: Path) -> Iterator[tuple[str, Clock]]:
    cpus = sysfs / "devices/system/cpu"
    policies = sorted(cpus.glob("cpufreq/policy*"))
    pattern = "cpufreq/policy*" if policies else "cpu[0-9]*/cpufreq"
    for folder in policies or sorted(cpus.glob(pattern)):
        files = f"{shlex.quote(str(cpus))}/{pattern}/scaling_governor"
        if clock := _clock("cpu", folder, "scaling_", 1e3, files):
            yield f"CPU {folder.name if policies else folder.parent.name}", clock
    for folder in sorted(sysfs.glob("class/devfreq/*")):
        if clock := _clock("device", folder, "", 1e6, shlex.quote(str(folder / "governor"))):
            yield folder.name, clock
    for card in sorted(sysfs.glob("class/drm/card*")):
        if card.name.removeprefix("card").isdigit():  # not one of its connectors
            yield from _intel_clocks(card)
            yield from _amd_clocks(card)


def _intel_clocks(card: Path) -> Iterator[tuple[str, Clock]]:
    """The i915 driver has one set of files, and the xe driver one for each part of the GPU."""
    parts = [(f"{card.name} gpu", card, "gt_{}_freq_mhz")] + [
        (f"{card.name} {folder.parent.name}", folder, "{}_freq")
        for folder in sorted(card.glob("device/tile*/gt*/freq0"))
    ]
    for name, folder, file in parts:
        actual, requested, least, most = (
            _number(folder / file.format(which), 1) for which in ("act", "cur", "min", "max")
        )
        # Only the actual clock shows throttling, but it reads 0 while the GPU sleeps.
        if (now := actual or requested) and most:
            floor = shlex.quote(str(folder / file.format("min")))
            command = f"echo {most:.0f} | sudo tee {floor}"
            yield name, Clock("device", now, least, most, "automatic", command)


def _amd_clocks(card: Path) -> Iterator[tuple[str, Clock]]:
    setting = card / "device/power_dpm_force_performance_level"
    command = f"echo high | sudo tee {shlex.quote(str(setting))}"
    for part, file in (("gpu", "pp_dpm_sclk"), ("memory", "pp_dpm_mclk")):
        # A line for each level, such as "2: 900Mhz *". The star marks the one in use.
        levels = re.findall(r"(\d+)M[Hh]z *(\*?)", _text(card / "device" / file) or "")
        steps = [float(mhz) for mhz, _ in levels]
        if now := next((float(mhz) for mhz, star in levels if star), None):
            governor = _text(setting) or "unknown"
            clock = Clock("device", now, min(steps), max(steps), governor, command)
            yield f"{card.name} {part}", clock


def _clock(
    kind: Literal["cpu", "device"], folder: Path, prefix: str, per_mhz: float, governor_files: str
) -> Clock | None:
    now, least, most = (
        _number(folder / f"{prefix}{which}_freq", per_mhz) for which in ("cur", "min", "max")
    )
    if not now:
        return None
    governor = _text(folder / f"{prefix}governor") or "unknown"
    return Clock(kind, now, least, most, governor, f"echo performance | sudo tee {governor_files}")


def _temperatures(sysfs: Path) -> Iterator[tuple[str, float]]:
    for zone in sorted(sysfs.glob("class/thermal/thermal_zone*")):
        if (celsius := _number(zone / "temp", 1e3)) is not None:
            yield f"{_text(zone / 'type') or 'sensor'} ({zone.name})", celsius


def _add_nvml(readings: Readings) -> None:
    try:
        import pynvml as nvml
    except ImportError:
        return

    def ask(query: Callable[..., Any], *arguments: object) -> Any:
        try:
            return query(*arguments)
        except nvml.NVMLError:
            return None

    ask(nvml.nvmlInit)
    for index in range(ask(nvml.nvmlDeviceGetCount) or 0):
        if (gpu := ask(nvml.nvmlDeviceGetHandleByIndex, index)) is None:
            continue
        for part, domain in (("gpu", nvml.NVML_CLOCK_SM), ("memory", nvml.NVML_CLOCK_MEM)):
            now = ask(nvml.nvmlDeviceGetClockInfo, gpu, domain)
            most = ask(nvml.nvmlDeviceGetMaxClockInfo, gpu, domain)
            if now and most:
                command = f"sudo nvidia-smi -i {index} --lock-{part}-clocks={most},{most}"
                clock = Clock("device", now, None, most, None, command)
                readings.clocks[f"nvidia{index} {part}"] = clock
        if celsius := ask(nvml.nvmlDeviceGetTemperature, gpu, nvml.NVML_TEMPERATURE_GPU):
            readings.celsius[f"nvidia{index}"] = celsius
    ask(nvml.nvmlShutdown)


def _text(path: Path) -> str | None:
    try:
        content = path.read_bytes()  # None from a sensor that is asleep
        return content.decode(errors="replace").strip() if content else None
    except OSError:
        return None


def _number(path: Path, per_unit: float) -> float | None:
    try:
        return int(_text(path) or "") / per_unit
    except ValueError:
        return None
