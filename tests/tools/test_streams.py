"""Status 1 means that a check failed, and never that its result could not be printed."""

import os
import sys

import pytest


@pytest.fixture(params=[[], ["--json"]])
def devices_into(request, command, monkeypatch):
    def run(descriptor):
        with os.fdopen(descriptor, "w") as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            return command("devices", *request.param)

    return run


def test_a_reader_that_has_gone_is_no_failure(devices_into):
    reader, writer = os.pipe()
    os.close(reader)
    assert devices_into(writer).status == 0


def test_a_full_disk_gets_one_line(devices_into):
    assert "No space left" in devices_into(os.open("/dev/full", os.O_WRONLY)).complaint()
