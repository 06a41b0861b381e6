"""No write undoes another, and none leaves behind what it should not."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, BrokenBarrierError

import pytest

import foretaste as ft
from foretaste.cli import main

DIE_WHILE_SAVING = """
import os, resource, signal, sys
import foretaste as ft
model = ft.load(sys.argv[1])
if sys.argv[2] == "False":
    del os.O_TMPFILE
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
model.save(sys.argv[1])
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ft.Bias().fit(ft.datasets.example()).save("m.ft")
    before = os.umask(0o022)
    yield tmp_path / "m.ft"
    os.umask(before)


def ratings_file(user):
    with open(name := f"{user}.csv", "w") as stream:  # noqa: PTH123
        stream.write(f"user,item,rating\n{user},a,4\n")
    return name


@pytest.mark.parametrize("other", ["update", "forget"])
def test_commands_in_place_take_turns(file, other, monkeypatch):
    """Without a lock, both would have loaded the file by the time that either saves."""
    save, both_loaded = ft.Bias.save, Barrier(2)

    def save_together(*arguments, **settings):
        with pytest.raises(BrokenBarrierError):
            both_loaded.wait(0.5)
        save(*arguments, **settings)

    commands = [["update", "m.ft", ratings_file("zoe"), "-o", "m.ft"]]
    words = [ratings_file("yan")] if other == "update" else ["--user", "A"]
    commands.append([other, "m.ft", *words, "-o", str(file)])
    monkeypatch.setattr(ft.Bias, "save", save_together)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(main, commands)) == [0, 0]
    users = set(ft.load(file).users_)
    assert "zoe" in users and ("yan" in users if other == "update" else "A" not in users)
    assert not list(file.parent.glob(".*"))


def test_save_does_not_undo_a_change_to_the_file_it_came_from(file):
    stale = ft.load(file)
    (link := file.with_name("link.ft")).symlink_to(file)
    ft.load(file).forget(users="A").save(file)
    for model, path in (stale, file), (stale.update([("zoe", "a", 4)]), link):
        with pytest.raises(ft.ForetasteError, match="has changed since"):
            model.save(path)
    assert "A" not in ft.load(file).users_
    stale.save("other.ft")
    stale.fit(ft.datasets.example()).save(file)  # a new fit owes the file nothing


def test_a_models_own_saves_are_no_conflict(file):
    model = ft.load(file)
    for user in "yan", "zoe":
        model = model.update([(user, "a", 4)])
        model.save(file)
        file.touch()
        model.save(file)
    file.unlink()
    model.save(file)
    assert {"yan", "zoe"} <= set(ft.load(file).users_)


@pytest.mark.parametrize(("mode", "copied"), [(0o600, 0o600), (0o440, 0o640), (0o666, 0o644)])
def test_copies_of_a_private_model_are_private(file, mode, copied):
    file.chmod(mode)
    assert main(["forget", "m.ft", "--user", "A", "-o", "out1"]) == 0
    assert main(["update", "m.ft", ratings_file("zoe"), "-o", "out2"]) == 0
    ft.load(file).export("tables")
    copies = [*file.parent.glob("out?"), *file.parent.glob("tables/*")]
    assert len(copies) > 4 and {copy.stat().st_mode & 0o777 for copy in copies} == {copied}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
@pytest.mark.parametrize("nameless_files", [True, False])
def test_a_kill_leaves_no_copy_behind(file, nameless_files):
    command = [sys.executable, "-B", "-c", DIE_WHILE_SAVING, file, str(nameless_files)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run(command, env=environment).returncode == -signal.SIGXFSZ
    left = [each for each in file.parent.iterdir() if each != file and each.stat().st_size]
    assert len(left) == (not nameless_files)
    ft.load(file).forget(users="A").save(file)
    assert list(file.parent.iterdir()) == [file]
