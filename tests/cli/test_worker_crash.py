"""Each worker process imports this module, so it imports as little as possible."""

import os

from napari_colon.cli.batch import run_batch


def divide_or_crash(item, progress):
    if item == "crash":
        os._exit(1)
    return 1 / int(item)


def test_run_batch_isolates_worker_crash():
    results = list(run_batch(divide_or_crash, ["1", "crash", "0", "4"], "Test", workers=2))
    assert [result.value for result in results] == [1, None, None, 0.25]
    assert results[1].failure.message.startswith("the worker process crashed")
    assert results[2].failure.message.startswith("Internal error in napari-colon (ZeroDivisionError")
