"""A temporary folder that is removed even if the process is told to end."""

import multiprocessing
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[str]:
    with tempfile.TemporaryDirectory(
        prefix="clpace-", dir=parent, ignore_cleanup_errors=True
    ) as folder:

        def end(number: int, _: object) -> None:
            """Raises nothing: a pool whose workers got the signal too can hang as it closes."""
            for worker in multiprocessing.active_children():
                worker.kill()
                worker.join()
            shutil.rmtree(folder, ignore_errors=True)
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

        may_handle = threading.current_thread() is threading.main_thread()
        endings = [signal.SIGTERM, signal.SIGHUP] if may_handle else []
        fatal = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
        for number in fatal:
            signal.signal(number, end)
        try:
            yield folder
        finally:
            for number in fatal:
                signal.signal(number, signal.SIG_DFL)
