"""Ctrl-C, which a terminal sends to every process of a command."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from helpers import checksums

from oven.pipeline import build

MAIN = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # tests may run in the background
from oven.cli import main, verify as command
{}
sys.exit(main.main())
"""


def interrupt(arguments, is_time, setup=""):
    command = [sys.executable, "-c", MAIN.format(setup), *arguments]
    launcher = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while not is_time(launcher):
        assert launcher.poll() is None
        time.sleep(0.01)
    os.killpg(launcher.pid, signal.SIGINT)
    told = launcher.communicate(timeout=60)[1]  # which also waits for any orphan
    assert [line for line in told.splitlines() if not line.endswith(" s")] == ["oven: interrupted"]
    assert launcher.returncode == 130


def has_workers(launcher):
    return len(launcher.children()) >= 2


def test_an_interrupted_build_says_one_line_and_resumes(demo_config, demo_build, tmp_path):
    def reaches(stage):
        return lambda _: list(tmp_path.glob(f".out.partial/*/run/*/stages/{stage}.json"))

    arguments = ["build", demo_config, "--out", tmp_path / "out", "--workers"]
    interrupt([*arguments, "2"], has_workers)
    interrupt([*arguments, "1"], reaches("read"))
    interrupt([*arguments, "2"], reaches("link"))
    assert not (tmp_path / "out").exists()
    resumed = build(demo_config, tmp_path / "out", workers=1)
    assert checksums(resumed.path) == checksums(demo_build.path)


def test_the_linkers_workers_end_quietly(demo_config, tmp_path):
    (tmp_path / "t.csv").write_text("id,text\n" + "".join(f"{n},owl {n}\n" for n in range(60_000)))
    options = ["--kb", demo_config.parent / "entities.csv", "--workers", "2"]
    interrupt(["link", tmp_path / "t.csv", *options], has_workers)


@pytest.mark.parametrize("reaction", ["raise ImportError", "time.sleep(600)"])
def test_a_library_cannot_turn_it_into_an_error_or_sit_it_out(tmp_path, reaction):
    setup = f"""
import time
def verify(args):
    try:
        open(args.build, "w").close()
        time.sleep(600)
    except KeyboardInterrupt:
        {reaction}
command.run = verify
"""
    interrupt(["verify", tmp_path / "began"], lambda _: (tmp_path / "began").exists(), setup)
