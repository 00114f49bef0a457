"""A lock that no forked child waits on for ever."""

import os
import threading
import weakref

from opdock._errors import FailedPreconditionError


class Lock:
    """A reentrant lock. If another thread holds it at a fork, taking it in the child is an error.

    That thread is gone there, and may have left its work half done. `activity` says what it was.
    """

    def __init__(self, activity: str) -> None:
        self._lock = threading.RLock()
        self._activity = activity
        self._is_orphaned = False
        _all.add(self)

    def __enter__(self) -> None:
        if self._is_orphaned:
            raise FailedPreconditionError(
                f"this process was forked while another thread was {self._activity}"
            )
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()


_all: weakref.WeakSet[Lock] = weakref.WeakSet()


def _mark_orphans() -> None:
    for each in _all:
        if each._lock.acquire(blocking=False):
            each._lock.release()
        else:
            each._is_orphaned = True


os.register_at_fork(after_in_child=_mark_orphans)
