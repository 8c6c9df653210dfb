"""Stopping a process, and damaging a file at any byte."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from support import ROOT, wait_for

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def stop(code, is_under_way, name):
    """Send the code's process this signal, and wait until all that it started has ended."""
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = f"{heeding}\ntry: {code}\nexcept KeyboardInterrupt: pass"
    process = psutil.Popen(
        [sys.executable, "-c", script],
        cwd=ROOT / "tests",
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    wait_for(lambda: is_under_way() or process.poll() is not None)
    started = process.children(recursive=True)
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))

    def is_alive(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    wait_for(lambda: not any(map(is_alive, [process, *started])), seconds=100)
    return process.communicate()[1].decode()


def outcomes(path, read, refusal=(), bits=(1, 16, 128)):
    """What `read` gives as the file is cut short, and as each of its bytes is changed in turn."""
    whole, found = path.read_bytes(), []
    for place, byte in enumerate(whole):
        for end in [b"", *(bytes([byte ^ bit]) + whole[place + 1 :] for bit in bits)]:
            path.unlink(missing_ok=True)  # overwriting would wait for the disk
            path.write_bytes(whole[:place] + end)
            try:
                found.append(read())
            except refusal as error:
                found.append(type(error))
    return set(found)
