"""Rows on a terminal, and on their way to another program."""

import os
import pty
import subprocess
import sys

from tests.database import ROOT

NAME = "A\x1b]0;title\x07\x9b2J"


def test_csv_spells_out_control_codes_on_a_terminal_only(db):
    db.sql("INSERT INTO forecastai_events VALUES (%s, '2020-01-01', '2020-01-01', 'promotion')", (NAME,))
    command = ["events", "list", "--format", "csv", "--database-url", db.url]
    assert NAME in db.ok(*command).out
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-m", "forecastai", *command], stdout=terminal, cwd=ROOT, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(screen), os.close(terminal)
    assert shown.splitlines()[1] == r"A\x1b]0;title\x07\x9b2J,2020-01-01,2020-01-01,promotion"
