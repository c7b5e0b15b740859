"""Ending a command on a signal, with no draft left behind."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Let `kill` and a closed terminal unwind the stack as Ctrl-C does, so that drafts are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(number: int, _: object) -> None:
        raise _Stopped(128 + number)

    def stop_again(lost: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised inside a finalizer or a callback from C, of which Numba has many."""
        if not isinstance(lost.exc_value, _Stopped):
            hook(lost)
            return
        while True:
            with suppress(_Stopped):  # On a busy machine the signal can come back before this hook has ended.
                threading.Timer(0.05, signal.raise_signal, [lost.exc_value.args[0] - 128]).start()
                return

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # nohup, for one, asks that a signal be ignored.
    before = {one: signal.signal(one, stop) for one in numbers if signal.getsignal(one) != signal.SIG_IGN}
    hook, sys.unraisablehook = sys.unraisablehook, stop_again
    try:
        yield
    finally:
        sys.unraisablehook = hook
        for number, handler in before.items():
            signal.signal(number, handler)


class _Stopped(SystemExit):
    """The command got a signal."""
