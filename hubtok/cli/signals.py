"""End promptly and tidily at Ctrl-C or SIGTERM, whatever is running.

Either signal raises an exception in the main thread, which unwinds. But Python raises it only once that thread is back
from compiled code, and at exit waits for all other threads. So a watchdog ends a process that has not ended by itself.
"""

import os
import signal
import socket
import sys
import threading
import time

from hubtok.stopping import clean_up_for_forced_stop

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_SECONDS = 1.0  # for the process to end by itself
_CLEAN_UP_SECONDS = 5.0


def _exit_code(signal_number: int) -> int:
    """The code that a shell gives for a process that the signal ended."""
    return 128 + signal_number


def _watch(receiver: socket.socket) -> None:
    """Wait for a signal to stop. If the process is still there a moment later, clean up and end it."""
    (number,) = receiver.recv(1)
    while number not in _STOP_SIGNALS:
        (number,) = receiver.recv(1)
    time.sleep(_GRACE_SECONDS)
    cleaning = threading.Thread(target=clean_up_for_forced_stop, daemon=True)
    try:
        cleaning.start()
        cleaning.join(_CLEAN_UP_SECONDS)  # it may be stuck, on a full pipe or a lost disk
    finally:
        os._exit(_exit_code(number))


def heed_stop_signals() -> None:
    """Set up both signals for the rest of the process. Call it from the main thread."""
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(_exit_code(number)))
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach())  # a signal's number is written there at once, whatever Python is doing
    threading.Thread(target=_watch, args=(receiver,), daemon=True).start()
