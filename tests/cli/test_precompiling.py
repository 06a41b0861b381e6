from foretaste.cli.precompiling import precompiling


def test_tasks_run_elsewhere_and_none_outlives_the_block(tmp_path, monkeypatch, capfd):
    (tmp_path / "chores.py").write_text(
        "import os, pathlib, time\n"
        "def sign(): pathlib.Path(__file__).with_name('pid').write_text(str(os.getpid()))\n"
        "def fail(): raise ValueError\n"
        "def linger(): time.sleep(600)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    import chores

    with precompiling(chores.sign, chores.fail, chores.linger) as (signer, failer, lingerer):
        assert (signer.wait(), failer.wait(), lingerer.poll()) == (0, 1, None)
    assert (tmp_path / "pid").read_text() == str(signer.pid)
    assert lingerer.returncode is not None
    assert capfd.readouterr() == ("", "")
