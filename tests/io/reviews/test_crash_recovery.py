"""SIGKILL and RLIMIT_FSIZE tests. They run in a subprocess, where forking is safe."""

import os
import random
import signal
import subprocess
import sys
import time

import numpy as np

from napari_colon.io.reviews import autosave, keep_review, store

KILL_COUNT = 200


def create_mask(step):
    return np.random.default_rng(step).integers(0, 2, (24, 32), np.uint8)


def get_saved_step(autosaver):
    """Return the index of the saved edit, after checking that all fields come from that edit."""
    step = int(autosaver.review.assessment.notes or 0)
    assert not autosaver.message
    assert not step or np.array_equal(autosaver.review.truth.mask, create_mask(step))
    return step


def edit_until_killed(path, pipe):
    autosave.DELAY_S = 60  # Save only on flush, so that a mixture of two edits is detectable.
    autosaver = keep_review(path)
    write = store.write_version
    store.write_version = lambda *args: (os.write(pipe, b"writing\n"), write(*args))
    for step in range(get_saved_step(autosaver) + 1, 10**9):
        autosaver.review.set_truth(create_mask(step))
        autosaver.review.set_reading(notes=str(step))
        assert autosaver.flush()
        os.write(pipe, b"%d\n" % step)


def kill_repeatedly(path):
    generator, step, interrupted_count = random.Random(0), 0, 0
    for _ in range(KILL_COUNT):
        read_descriptor, write_descriptor = os.pipe()
        if not (child := os.fork()):
            try:
                edit_until_killed(path, write_descriptor)
            finally:
                os._exit(1)
        os.close(write_descriptor)
        with os.fdopen(read_descriptor) as pipe:
            lines = [pipe.readline().strip()]
            time.sleep(generator.uniform(0, 0.01))
            os.kill(child, signal.SIGKILL)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
            lines += pipe.read().split()
        completed = max([step, *(int(line) for line in lines if line.isdigit())])
        interrupted_count += lines[-1] == "writing"
        step = get_saved_step(keep_review(path))
        assert completed <= step <= completed + 1
    print(step, interrupted_count)


def exceed_file_size_limit(path):
    import resource

    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    autosaver, (_, hard_limit) = keep_review(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    for step, size_limit in enumerate(range(0, 700, 50), 1):
        autosaver.review.set_truth(create_mask(step))
        autosaver.review.set_reading(notes=str(step))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, hard_limit))
        assert not autosaver.flush() and "NOT saved" in autosaver.message
        assert int(keep_review(path).review.assessment.notes or 0) == step - 1
        resource.setrlimit(resource.RLIMIT_FSIZE, (hard_limit, hard_limit))
        assert autosaver.flush() and get_saved_step(keep_review(path)) == step
    print(step)


def run_in_subprocess(function, path):
    process = subprocess.run([sys.executable, __file__, function.__name__, path], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return [int(word) for word in process.stdout.split()]


def test_sigkill_preserves_completed_saves(slide_path):
    save_count, interrupted_count = run_in_subprocess(kill_repeatedly, slide_path)
    print(f"{KILL_COUNT} kills, {interrupted_count} of them inside a save; {save_count} saves completed")
    assert save_count and interrupted_count
    assert len([path for path in slide_path.parent.glob("*.review/*/*") if not path.name[0].isdigit()]) <= 2


def test_truncated_write_preserves_last_version(slide_path):
    assert run_in_subprocess(exceed_file_size_limit, slide_path) == [14]


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
