"""A local worker process: Beam's own, but quiet, and it does not outlive its launcher."""

import gc
import logging
import os
import sys
import threading
import time


def _exit_with(launcher: int) -> None:
    while os.getppid() == launcher:
        time.sleep(0.05)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with, args=(os.getppid(),), daemon=True).start()
    gc.set_threshold(200_000, 50, 100)  # imports and caches make many objects and few cycles
    logging.disable(logging.CRITICAL)  # errors reach the launcher as results
    from apache_beam.runners.worker import sdk_worker_main

    sdk_worker_main.main(sys.argv)
    os._exit(0)  # skips a slow teardown
