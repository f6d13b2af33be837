import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

from napari_colon.cli import jobs
from napari_colon.core.methods.scribble_training import train_from_scribbles
from napari_colon.io.masks import read_mask
from napari_colon.io.models import save_model
from napari_colon.io.slides import open_slide

SERIAL_JSON = ("--workers", 1, "--json")


@pytest.fixture
def computed(monkeypatch):
    """The names of the slides that this process classifies; Ctrl+C is pressed at the one in `computed.stop_at`."""

    class Names(list):
        stop_at = None

    names, classify = Names(), jobs.classify_scene

    def record_classification(slide, *arguments, **keywords):
        if slide.name == names.stop_at:
            raise KeyboardInterrupt
        names.append(slide.name)
        return classify(slide, *arguments, **keywords)

    monkeypatch.setattr(jobs, "classify_scene", record_classification)
    return names


def read_contents(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.is_file()}


def test_batch_continues_after_unreadable_file(cli, slide_directory):
    (slide_directory / "field2.png").write_bytes(b"not an image")
    run = cli("classify", "./slides", "gone.png", "--table", "all.csv", *SERIAL_JSON)
    expected_paths = [f"./slides{os.sep}field{number}.png" for number in (1, 2, 3)] + ["gone.png"]
    assert run.status == 2
    assert [result["path"] for result in run.results] == expected_paths
    assert [result["label"] is None for result in run.results] == [False, True, False, True]
    assert [line.split(": ")[0] for line in run.err.splitlines()] == [*expected_paths[1::2], "2 of 4 files failed."]
    assert pd.read_csv("all.csv")["error"].notna().tolist() == [False, True, False, True]


def test_classify_rejects_directory_without_slides(cli):
    Path("empty").mkdir()
    assert "empty: this directory holds no slides" in cli("classify", "empty").error_line


def test_process_pool_matches_single_process(cli, slide_directory):
    assert (
        cli("classify", "slides", "--workers", 2, "--json").results == cli("classify", "slides", *SERIAL_JSON).results
    )


@pytest.mark.parametrize("out", [(), ("--out", "out")])
def test_batch_resumes_after_interrupt(cli, slide_directory, computed, out):
    computed.stop_at = "field3.png"
    assert cli("classify", "slides", *out, *SERIAL_JSON).status == 130
    computed.stop_at = None
    resumed = cli("classify", "slides", *out, *SERIAL_JSON)
    assert computed == ["field1.png", "field2.png", "field3.png"]
    shutil.rmtree("out", ignore_errors=True)
    assert cli("classify", "slides", *out, *SERIAL_JSON) == resumed
    assert len(computed) == 6, "a finished batch leaves nothing in the cache"


def test_batch_recomputes_only_invalidated_results(cli, slide_directory, computed):
    def rerun_batch(*options):
        computed.clear()
        assert cli("classify", "slides", "--out", "out", *options, *SERIAL_JSON).status == 0
        return computed

    assert len(rerun_batch()) == 3
    os.utime(slide_directory / "field1.png", (0, 0))
    assert rerun_batch() == []
    shutil.copy(slide_directory / "field2.png", slide_directory / "field1.png")
    os.utime(slide_directory / "field1.png", (0, 0))
    Path("out/field3.verdict.json").unlink()
    assert rerun_batch() == ["field1.png", "field3.png"]
    assert len(rerun_batch("--pixel-size", 1.4)) == 3
    assert len(list(Path("out").glob("*.verdict.json"))) == 3


def test_segment_recomputes_after_seeds_change(cli, slide_directory):
    for kind in (1, 2):
        np.save("seeds.npy", np.pad([[kind]], ((80, 79), (90, 101))))
        cli("segment", "slides/field1.png", "--out", "out", "--seeds", "seeds.npy")
        assert bool(read_mask("out/field1.mask.png")[80, 90]) == (kind == 1)


def test_classify_recomputes_after_model_changes(cli, slide_directory):
    slide = open_slide(slide_directory / "field1.png")
    halves = np.repeat([[1] * 96 + [2] * 96], 160, axis=0)
    for classes in (["left", "right"], ["west", "east"]):
        save_model(train_from_scribbles([(slide, halves)], classes, "glcm-lda"), Path("lab.colon-model"))
        [result] = cli("classify", "slides/field1.png", "--model", "lab.colon-model", "--out", "out", "--json").results
        assert set(result["probabilities"]) == set(classes)


def test_output_names_are_unique_for_equal_stems(cli, slide_directory):
    names = ["a/x.png", "b/x.png", "c/X.png", "a-x.png.png", "d/x.png", f"{'é' * 120}.png"]
    for number, name in enumerate(names):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy(slide_directory / f"field{number % 3 + 1}.png", name)
    results = cli("segment", *names[:4], "--out", "out", *SERIAL_JSON).results
    before = read_contents("out")
    results += [cli("segment", name, "--out", "out", *SERIAL_JSON).results[0] for name in names[4:]]
    assert len({result["files"]["mask"].casefold() for result in results}) == len(names)
    assert before.items() <= read_contents("out").items()
    assert cli("segment", "b/x.png", "--out", "out", *SERIAL_JSON).results == [results[1]]


def test_segment_into_input_directory_is_idempotent(cli, slide_directory):
    shutil.copy(slide_directory / "field2.png", slide_directory / "field1.mask.png")
    before = read_contents(slide_directory)
    first = cli("segment", "slides", "--out", "slides", *SERIAL_JSON)
    assert first.status == 0
    assert before.items() <= read_contents(slide_directory).items()
    assert cli("segment", "slides", "--out", "slides", *SERIAL_JSON) == first


def test_segment_preserves_edited_output(cli, slide_directory):
    cli("segment", "slides/field1.png", "--out", "out")
    Path("out/field1.mask.png").write_bytes(b"corrected by hand")
    [result] = cli("segment", "slides/field1.png", "--out", "out", "--smoothness", 3, "--json").results
    assert Path("out/field1.mask.png").read_bytes() == b"corrected by hand"
    assert read_mask(result["files"]["mask"]).shape == (160, 192)


def test_segment_rejects_output_inside_directory_slide(cli):
    Path("cube").mkdir()
    for nm in range(500, 560, 10):
        np.save(f"cube/{nm}nm.npy", np.ones((20, 20), np.uint8))
    assert "inside the slide" in cli("segment", "cube", "--out", "cube").error_line


def test_batch_resumes_after_kill(cli, slide_directory):
    for number in range(4, 16):
        shutil.copy(slide_directory / "field1.png", slide_directory / f"field{number}.png")
    command = [sys.executable, "-m", "napari_colon.cli", "segment", "slides", "--out", "out", "--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as batch:
        batch.stdout.readline()
        assert len(psutil.Process(batch.pid).children()) >= 2
        batch.kill()
        batch.communicate(timeout=120)  # Its workers hold the pipe for as long as they live.
    for directory in ("out", "whole"):
        assert cli("segment", "slides", "--out", directory, *SERIAL_JSON).status == 0
    assert read_contents("out") == read_contents("whole")


class CrashOncePlugin(WorkerPlugin):
    """Ends the first worker that begins a second task."""

    def __init__(self, marker_path):
        self.marker_path, self.started_count = marker_path, 0

    def transition(self, key, start, finish, **_):
        self.started_count += finish == "executing"
        if self.started_count == 2 and not self.marker_path.exists():
            self.marker_path.touch()
            os._exit(1)


def test_cluster_matches_single_process_after_worker_crash(cli, slide_directory, tmp_path, monkeypatch):
    (slide_directory / "bad.png").write_bytes(b"not an image")
    monkeypatch.chdir(slide_directory)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        with Client(cluster, set_as_default=False) as client:
            client.register_plugin(CrashOncePlugin(tmp_path / "died"))
        monkeypatch.chdir(tmp_path)
        address = cluster.scheduler_address
        cluster_run = cli("classify", "slides", "--json", "--scheduler", address)
        assert (tmp_path / "died").exists()
        assert cli("segment", "slides", "--out", "there", "--scheduler", address).status == 2
    assert cluster_run[:2] == cli("classify", "slides", *SERIAL_JSON)[:2]
    cli("segment", "slides", "--out", "here", *SERIAL_JSON)
    assert len(read_contents("here")) == 9
    assert read_contents("there") == read_contents("here")


def test_classify_rejects_invalid_scheduler_address(cli, slide_directory):
    assert "Dask scheduler" in cli("classify", "slides", "--scheduler", "nonsense://").error_line
