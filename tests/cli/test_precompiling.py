import os

import pytest

from foretaste.cli.precompiling import precompiling


def test_a_task_runs_elsewhere_quietly_and_is_awaited_unless_the_block_fails(
    tmp_path, monkeypatch, capfd
):
    (tmp_path / "chores.py").write_text(
        "import os, pathlib, time\n"
        "def sign(): pathlib.Path(__file__).with_name('pid').write_text(str(os.getpid())); 1 / 0\n"
        "def linger(): time.sleep(600)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    import chores

    with precompiling(chores.sign):
        pass
    assert int((tmp_path / "pid").read_text()) != os.getpid()
    assert capfd.readouterr() == ("", "")
    with pytest.raises(KeyboardInterrupt), precompiling(chores.linger):
        raise KeyboardInterrupt
