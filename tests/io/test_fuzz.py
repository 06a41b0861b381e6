import json
import os
import subprocess
import sys
from pathlib import Path


def test_a_damaged_file_gives_a_result_or_our_error_and_soon():
    """In a process of its own, which a crash or a hang cannot take the other tests down with."""
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "0", "800"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    outcome = json.loads(subprocess.check_output(command, env=environment, timeout=200))
    assert outcome["failures"] == {}
    assert outcome["read"] > 100
    assert outcome["peak_bytes"] < 500e6
