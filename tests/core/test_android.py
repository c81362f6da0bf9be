"""Android's ways to reach OpenCL and logcat, on Linux with stand-ins for its libraries."""

import ctypes
import os
from pathlib import Path

import pytest

import clpace
from core.child import Child
from core.subjects import TfliteSubject

# Names that this machine may have. An empty file of that name ends the linker's search.
HIDDEN = ["libOpenCL.so.1", "libOpenCL.so", "libnvidia-opencl.so.1"]


def path_of_loader():
    loader = ctypes.CDLL("libOpenCL.so.1")
    address = ctypes.cast(loader.clGetPlatformIDs, ctypes.c_void_p).value
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, *_, path = line.split(maxsplit=5)
        start, end = (int(bound, 16) for bound in span.split("-"))
        if start <= address < end:
            return path
    raise AssertionError("the loader is not mapped")


class Phone:
    """An app's linker searches only `app`. The system's ICD loader plays the vendor's driver."""

    def __init__(self, root, system, driver):
        self.root, self.system, self.driver = root, system, driver
        (root / "app").mkdir()
        for name in HIDDEN:
            (root / "app" / name).touch()

    def add(self, path, library):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(library)

    def call(self, function, *arguments):
        search_path = [str(self.root / "app"), *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
        environment = {
            "LD_LIBRARY_PATH": ":".join(filter(None, search_path)),
            "CLPACE_OPENCL_LIBRARY": "",
            "CLPACE_TEST_PHONE_ROOT": str(self.root),
            "CLPACE_TEST_DRIVER": self.driver,
        }
        return Child(function, arguments, environment).result()


@pytest.fixture(scope="session")
def libraries(build_library, system_driver):
    return build_library("android_system"), Child(path_of_loader, (), {}).result()


@pytest.fixture
def phone(tmp_path, libraries):
    return Phone(tmp_path, *libraries)


def libraries_used(**settings):
    TfliteSubject().check_on_opencl(**settings)
    return {device["library"] for device in clpace.devices()}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("vendor/lib64/libOpenCL.so", "libOpenCL.so"),
        ("vendor/lib64/libPVROCL.so", "libPVROCL.so"),
        ("vendor/lib64/egl/libGLES_mali.so", "/vendor/lib64/egl/libGLES_mali.so"),
        ("system/vendor/lib64/libOpenCL.so", "/system/vendor/lib64/libOpenCL.so"),
    ],
)
def test_a_driver_is_found_in_the_vendors_namespace(phone, path, name):
    phone.add("app/libvndksupport.so", phone.system)
    phone.add(path, phone.driver)
    assert phone.call(libraries_used) == {name}


@pytest.mark.parametrize(
    "path", ["app/libOpenCL-pixel.so", "app/libOpenCL-car.so", "vendor/lib64/libOpenCL-pixel.so"]
)
def test_a_library_that_hands_out_its_functions_is_enabled_first(phone, path):
    if not path.startswith("app"):
        phone.add("app/libvndksupport.so", phone.system)
    phone.add(path, phone.system)
    assert phone.call(libraries_used) == {Path(path).name}


def log_at_two_levels():
    libraries_used(log_level="info")
    one_option = ctypes.c_char_p * 1
    create = ctypes.CDLL(clpace.get_library_path()).tflite_plugin_create_delegate
    assert not create(one_option(b"colour"), one_option(b"red"), ctypes.c_size_t(1), None)


def test_messages_reach_logcat(phone, capfd):
    phone.add("app/liblog.so", phone.system)
    phone.add("app/libGLES_mali.so", phone.driver)
    phone.call(log_at_two_levels)
    messages = capfd.readouterr().err
    assert "logcat I/clpace: using " in messages
    assert 'logcat E/clpace: unknown option "colour"' in messages
    assert "clpace info: using " in messages
