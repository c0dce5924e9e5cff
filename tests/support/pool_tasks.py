"""Functions for workers to run, in a module that they can import."""

import os

from processes import wait_until
from threadpoolctl import threadpool_info


def wait_for(path):
    wait_until(path.exists)
    return path


def die_on_three(number):
    if number == 3:
        os._exit(1)
    return number


def meet_another_process(folder, number):
    (folder / str(os.getpid())).touch()
    wait_until(lambda: len(list(folder.iterdir())) == 2)
    if number == 0:  # It ends last.
        wait_for(folder.with_name("second"))
    folder.with_name("second").touch()
    return number, max(library["num_threads"] for library in threadpool_info())
