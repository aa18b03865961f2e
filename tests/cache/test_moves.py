"""A move between two folders, ended before each of its steps in turn."""

import itertools
import subprocess

from support.disks import LoopDisk
from support.programs import find_drive_program

SAFE = ["whole absent", "whole whole", "absent whole"]


def drive(folders, *words):
    command = [find_drive_program("drive_move"), *folders, *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def interrupt_each_step(folders, while_halted=lambda: None, afterwards=lambda: None):
    """Where the block is after each."""
    states = []

    for step in itertools.count():
        assert drive(folders, "put") == "whole absent"
        command = [find_drive_program("drive_move"), *folders, "move", str(step)]

        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as mover:
            has_ended = mover.stdout.readline() != b"halted\n"
            while_halted()

        afterwards()
        states.append(drive(folders, "look"))

        if has_ended:
            return [state for state, _ in itertools.groupby(states)]


def test_a_kill_at_any_step_leaves_the_block_in_one_folder_or_both(tmp_path):
    assert interrupt_each_step([tmp_path / "from", tmp_path / "to"]) == SAFE


def test_so_does_a_power_cut(tmp_path):
    """At its worst: the source's disk keeps all that was done to it, the target's only what was
    synced."""
    with LoopDisk(tmp_path, 8 * 2**20) as disk:

        def reboot():
            disk.reboot()

            # After a real restart no ledger is believed.
            for ledger in disk.path.glob("*/ledger"):
                ledger.unlink()

        folders = [tmp_path / "from", disk.path]
        assert interrupt_each_step(folders, disk.cut_power, reboot) == SAFE
