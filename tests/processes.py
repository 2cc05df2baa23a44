import time

import psutil


def has_ended(pid):
    """Waits a little. An orphan stays a zombie where nothing reaps it."""
    deadline = time.monotonic() + 10
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
    except psutil.NoSuchProcess:
        pass
    return True
