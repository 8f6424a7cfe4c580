"""Two commands at once on one device and one store, each with the threads that a user's has."""

import os
import signal
import subprocess
import sys

import pytest

from fastta.demo import CLASSES, MODEL, draw_pictures

PATIENCE = 300  # seconds, after which a job counts as stuck and is made to print its stacks


def finished(job):
    try:
        return job.communicate(timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        job.send_signal(signal.SIGABRT)
        return job.communicate()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_two_jobs_label_one_folder_side_by_side(device, tmp_path):
    for number, picture in enumerate(draw_pictures(60, seed=1)[0]):
        picture.save(tmp_path / f"{number}.png")
    command = [sys.executable, "-X", "faulthandler", "-m", "fastta", "label", str(tmp_path)]
    command += ["--classes", ",".join(CLASSES), "--model", MODEL, "--aux-model", MODEL]
    command += ["--device", device, "--precision", "fp32"]
    environment = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    environment["FASTTA_STORE"] = str(tmp_path.with_name(f"{tmp_path.name}-store"))

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    jobs = [subprocess.Popen(command, env=environment, **pipes) for _ in range(2)]
    for job, (rows, messages) in zip(jobs, [*map(finished, jobs)], strict=True):
        assert job.returncode == 0, messages
        assert rows.count(".png,") >= 60
