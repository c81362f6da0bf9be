"""`clpace devices`."""

import clpace
from clpace_tools.flags import JsonFlag
from clpace_tools.output import print_facts, print_json


def devices(as_json: JsonFlag = False) -> None:
    """List the OpenCL devices."""
    found = clpace.devices()
    if as_json:
        print_json("devices", devices=found)
        return
    for device in found:
        memory = f"{device['memory_bytes'] / 2**30:.1f} GiB"
        half = "fp16 arithmetic" if device["half_arithmetic"] else "no fp16 arithmetic"
        print_facts(
            {
                f"Device {device['index']}": device["name"] + " (default)" * device["default"],
                "Type": f"{device['type'].upper()} by {device['vendor']}",
                "Has": f"{device['compute_units']} compute units, {memory}, {half}",
                "Driver": f"{device['platform']} {device['driver']}",
                "Version": device["version"],
            }
        )
