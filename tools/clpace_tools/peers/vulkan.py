"""Makes sure that a WebGPU peer gets a real GPU, since it takes a software one without a word."""

import ctypes
import os
from ctypes import byref, c_char, c_uint32, c_uint64, c_void_p

from clpace_tools.errors import CommandError

_SOFTWARE_DRIVERS = "*lvp*,*swiftshader*"
_STRUCTURE_TYPE_INSTANCE_CREATE_INFO = 1
_GPU_TYPES = (1, 2, 3)  # integrated, discrete, virtual
_MAX_DEVICES = 64


class _InstanceCreateInfo(ctypes.Structure):
    _fields_ = (
        ("structure_type", c_uint32),
        ("next", c_void_p),
        ("flags", c_uint32),
        ("application", c_void_p),
        ("layer_count", c_uint32),
        ("layers", c_void_p),
        ("extension_count", c_uint32),
        ("extensions", c_void_p),
    )


class _DeviceProperties(ctypes.Structure):
    _fields_ = (
        ("versions_and_ids", c_uint32 * 4),
        ("device_type", c_uint32),
        ("name", c_char * 256),
        ("rest", c_uint64 * 128),  # more than the limits and sparse properties need
    )


def require_gpu() -> str:
    """Hides the software drivers from this process, and names the GPUs that remain."""
    os.environ["VK_LOADER_DRIVERS_DISABLE"] = _SOFTWARE_DRIVERS
    devices = _list_devices()
    if not devices:
        raise CommandError("Vulkan finds no GPU")
    for name, device_type in devices:
        if device_type not in _GPU_TYPES:
            advice = "name the GPU's driver alone in VK_ICD_FILENAMES"
            raise CommandError(f"Vulkan offers the software device {name}; {advice}")
    return " or ".join(dict.fromkeys(name for name, _ in devices))


def _list_devices() -> list[tuple[str, int]]:
    try:
        loader = ctypes.CDLL("libvulkan.so.1")
    except OSError as error:
        raise CommandError("the Vulkan loader, libvulkan.so.1, is not installed") from error
    instance = c_void_p()
    request = _InstanceCreateInfo(_STRUCTURE_TYPE_INSTANCE_CREATE_INFO)
    if loader.vkCreateInstance(byref(request), None, byref(instance)) != 0:
        return []
    try:
        count, handles = c_uint32(_MAX_DEVICES), (c_void_p * _MAX_DEVICES)()
        if loader.vkEnumeratePhysicalDevices(instance, byref(count), handles) < 0:
            return []
        devices = []
        for handle in handles[: count.value]:
            properties = _DeviceProperties()
            loader.vkGetPhysicalDeviceProperties(c_void_p(handle), byref(properties))
            devices.append((properties.name.decode(errors="replace"), properties.device_type))
        return devices
    finally:
        loader.vkDestroyInstance(instance, None)
