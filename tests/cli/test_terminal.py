"""What a run prints, to a program and to a terminal."""

import os
import pty
import sys

import pytest

from tests.database import ROOT, config_file
from tests.samples import panel


def test_a_disabled_run_says_so_in_json(db, tmp_path):
    assert db.run("--config", config_file(tmp_path, enabled=False)) == {"status": "disabled"}


def test_a_terminal_is_shown_each_phase(db, monkeypatch):
    db.insert(panel())
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "forecastai", "outliers", "run", "--database-url", db.url]
    pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, theirs, 2)])
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):  # once the command has closed its end
        while True:
            shown += os.read(ours, 65_536)
    os.close(ours)
    assert (os.waitpid(pid, 0)[1], b"Read" in shown, b"Publish" in shown) == (0, True, True)
