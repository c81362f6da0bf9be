"""The Java class and its JNI library, on a desktop JVM."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import clpace
from core.child import ROOT, Child
from core.subjects import TfliteSubject
from tflite.harness import Session


@pytest.fixture(scope="session")
def app(tmp_path_factory, unavailable):
    """A folder with the classes and the libraries, and the settings that lead a JVM to them."""
    if not (javac := shutil.which("javac")):
        unavailable("the Java tests need a JDK")
    jdk = Path(javac).resolve().parents[1]
    folder = tmp_path_factory.mktemp("app")
    sources = [*ROOT.glob("android/java/**/*.java"), *ROOT.glob("tests/core/java/**/*.java")]
    subprocess.run(
        [javac, "--release", "8", "-Xlint:all,-options", "-Werror", "-d", folder, *sources],
        check=True,
    )
    for source, library, needs in [
        ("android/jni.cc", "libclpace_jni.so", clpace.get_library_path()),
        ("tests/driver/java_host.cc", "java_host.so", jdk / "lib/server/libjvm.so"),
    ]:
        flags = ["-std=c++17", "-shared", "-fPIC", f"-I{jdk}/include", f"-I{jdk}/include/linux"]
        links = [needs, f"-Wl,-rpath,{Path(needs).parent}", "-o", folder / library]
        subprocess.run([os.environ.get("CXX", "c++"), *flags, ROOT / source, *links], check=True)
    settings = f"-Xint -Djava.class.path={folder} -Djava.library.path={folder}"
    environment = {"JAVA_TOOL_OPTIONS": settings, "CLASSPATH": str(folder)}
    return SimpleNamespace(java=jdk / "bin/java", folder=folder, environment=environment)


def run(app, *entries, **environment):
    return subprocess.check_output(
        [app.java, "App", *entries], env=os.environ | app.environment | environment, text=True
    ).splitlines()


@pytest.mark.parametrize("entries", [(), ("cache_dir", "", "flush", "never")])
def test_a_delegate_opens_and_may_be_closed_twice(app, entries):
    closed = "java.lang.IllegalStateException: clpace: the delegate is closed"
    assert run(app, *entries) == ["open", closed]


@pytest.mark.parametrize(
    ("entries", "environment", "message"),
    [
        (("precision", "fp64"), {}, 'invalid precision "fp64". Valid values: fp32, fp16'),
        (("", "1"), {}, 'unknown option ""'),
        (("device", "a<zero>b"), {}, "an option holds a zero character"),
        ((), {"CLPACE_OPENCL_LIBRARY": "libm.so.6"}, "CLPACE_OPENCL_LIBRARY gives no OpenCL"),
    ],
)
def test_an_exception_has_the_message(app, entries, environment, message):
    (line,) = run(app, *entries, **environment)
    assert line.startswith(f"java.lang.IllegalArgumentException: clpace: {message}")


def infer_with_a_delegate_from_java(host):
    call_app = ctypes.CDLL(host).call_app
    call_app.restype = ctypes.c_int64
    handle = call_app(b"open")
    assert handle != -1
    subject = TfliteSubject()
    delegate = SimpleNamespace(_get_native_delegate_pointer=lambda: handle)
    session = Session(subject.model, delegates=[delegate])
    subject.check(session, "fp16")
    (report,) = clpace.reports()
    del session
    assert call_app(b"close") == 0
    assert clpace.reports() == []
    return report


def test_the_runtime_takes_the_handle(app, tmp_path):
    environment = app.environment | {"CLPACE_CACHE_DIR": str(tmp_path)}
    host = str(app.folder / "java_host.so")
    report = Child(infer_with_a_delegate_from_java, (host,), environment).result()
    assert (report["precision"], report["nodes_left"]) == ("fp16", [])
    assert report["launches"] > 0
    assert (tmp_path / "caf\u00e9 \U0001f600" / "programs").is_dir()
