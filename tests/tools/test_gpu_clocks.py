"""Intel's and AMD's GPU clocks, from files laid out as their Linux drivers have them."""

import pytest

from clpace_tools.profiling import conditions

AMD_LEVELS = "0: 300Mhz {}\n1: 900Mhz {}\n2: 1300Mhz {}"
# For each driver: the clock's name, its files when pinned, a throttled clock, and an unpinned one.
DRIVERS = {
    "i915": (
        "card1 gpu",
        {f"gt_{which}_freq_mhz": 1300 for which in ("act", "cur", "min", "max")},
        {"gt_act_freq_mhz": 900},
        {"gt_min_freq_mhz": 300},
    ),
    "xe": (
        "card1 gt0",
        {f"device/tile0/gt0/freq0/{which}_freq": 1300 for which in ("act", "cur", "min", "max")},
        {"device/tile0/gt0/freq0/act_freq": 900},
        {"device/tile0/gt0/freq0/min_freq": 300},
    ),
    "amdgpu": (
        "card1 gpu",
        {
            "device/pp_dpm_sclk": AMD_LEVELS.format("", "", "*"),
            "device/power_dpm_force_performance_level": "profile_peak",
        },
        {"device/pp_dpm_sclk": AMD_LEVELS.format("", "*", "")},
        {"device/power_dpm_force_performance_level": "auto"},
    ),
}


def read_with(sysfs, files, card="card1"):
    for name, value in files.items():
        path = sysfs / "class/drm" / card / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    return conditions.read_machine(sysfs)


@pytest.mark.parametrize("driver", DRIVERS)
def test_throttling_is_seen(sysfs, driver):
    name, pinned, throttled, _ = DRIVERS[driver]
    before = read_with(sysfs, pinned)
    assert conditions.warnings_for(before, before, other_load=0) == []
    after = read_with(sysfs, throttled)
    assert (after.clocks[name].kind, after.clocks[name].max_mhz) == ("device", 1300)
    assert conditions.warnings_for(before, after, other_load=0) == [
        f"Clocks moved during the run: {name} went from 1,300 to 900 MHz."
    ]


@pytest.mark.parametrize("driver", DRIVERS)
def test_the_command_that_pins_a_clock_does(sysfs, driver):
    name, pinned, _, unpinned = DRIVERS[driver]
    clock = read_with(sysfs, pinned | unpinned).clocks[name]
    assert not clock.pinned
    value, path = clock.pin_command.removeprefix("echo ").split(" | sudo tee ")
    assert read_with(sysfs, {path: value}).clocks[name].pinned


def test_a_sleeping_intel_gpu_shows_the_clock_that_it_will_wake_to(sysfs):
    name, pinned, _, _ = DRIVERS["i915"]
    assert read_with(sysfs, pinned | {"gt_act_freq_mhz": 0}).clocks[name].mhz == 1300


def test_amd_has_a_sleep_level_and_a_memory_clock(sysfs):
    files = {
        "device/pp_dpm_sclk": "S: 19Mhz *\n0: 500Mhz\n1: 2100Mhz",
        "device/pp_dpm_mclk": "0: 96Mhz \n1: 1000Mhz *",
    }
    clocks = read_with(sysfs, files).clocks
    assert (clocks["card1 gpu"].mhz, clocks["card1 memory"].mhz) == (19, 1000)


def test_connectors_and_unreadable_files_add_no_clock(sysfs):
    others = conditions.read_machine(sysfs).clocks
    read_with(sysfs, DRIVERS["amdgpu"][1], card="card0-DP-1")
    assert read_with(sysfs, {"gt_act_freq_mhz": "", "device/pp_dpm_sclk": ""}).clocks == others
