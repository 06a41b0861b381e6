"""What all commands share: help, errors, threads, signals."""

import signal
import sys
from pathlib import Path

import pytest

import foretaste as ft
from foretaste.cli.app import COMMANDS
from foretaste.kernels.threads import thread_count


def test_help_lists_every_command(shell):
    for words in "", "--help", "-h":
        assert all(f"\n  {name} " in shell(words).out for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(shell, name):
    text = shell(f"{name} --help").out
    assert text.startswith(f"Usage: foretaste {name}") and "--threads" in text


def test_version(shell):
    assert shell("--version").out == f"foretaste {ft.__version__}\n"


def test_help_imports_nothing_heavy(spawn):
    code = (
        "import sys; from foretaste.cli import main; main(['fit', '--help']);"
        "print(*sys.modules, file=sys.stderr)"
    )
    modules = set(spawn("-c", code).communicate()[1].split())
    assert "click" in modules and not modules & {"numpy", "polars", "numba", "scipy", "rich"}


def test_a_question_imports_no_compiler_and_no_solver(shell, spawn):
    """Each of these would add a tenth of a second or more to every command."""
    shell("fit ratings.csv --model bayes:iterations=4 -o m.ft")
    user = str(ft.load("m.ft").users_[0])
    shell(f"recommend m.ft {user}")  # so that nothing is left to compile
    code = "import sys; from foretaste.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    modules = set(spawn("-c", code, "recommend", "m.ft", user).communicate()[0].split())
    assert "foretaste.queries.recommend" in modules
    assert not modules & {
        "scipy.linalg",
        "scipy.sparse",
        "scipy.special",
        "numba.np.linalg",
        "filelock",
    }


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("fitt", "Did you mean 'fit'?"),
        ("fit ratings.csv", "Missing option '--output'"),
        ("fit ratings.csv -o", "-o needs a value"),
        ("inspect ratings.csv --scale 1", "--scale needs 2 values"),
        ("inspect ratings.csv --formt csv", "--format"),
        ("inspect ratings.csv --format xml", "xml"),
        ("inspect ratings.csv --threads 0", "threads must be"),
        ("inspect nowhere.csv", "no such file"),
    ],
)
def test_mistakes_get_one_message(shell, words, expected):
    assert expected in shell.error(words)


def test_threads_reach_the_kernels(shell):
    shell("inspect ratings.csv --threads 3")
    assert thread_count() == 3


def test_threads_reach_polars(shell, spawn):
    code = (
        "from foretaste.cli import main; main(['inspect', 'ratings.csv', '--threads', '1']);"
        "import polars; print(polars.thread_pool_size())"
    )
    assert spawn("-c", code).communicate()[0].splitlines()[-1] == "1"


def test_bad_input_in_a_real_process(shell, spawn):
    process = spawn("-m", "foretaste", "inspect", "nowhere.csv")
    assert process.communicate() == ("", "Error: There is no such file: 'nowhere.csv'.\n")
    assert process.returncode == 2


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX pipes")
def test_closed_pipe_is_quiet(shell, spawn):
    process = spawn("-m", "foretaste", "inspect", "ratings.csv")
    process.stdout.close()
    assert process.communicate()[1].count("\n") == 1  # the line on what was read
    assert process.returncode == 141


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_ctrl_c_is_quiet_and_writes_nothing(shell, spawn):
    endless = "factors:factors=2,regularization=1,iterations=100000"
    ft.datasets.simulate(20_000).to_frame().write_csv("big.csv")
    process = spawn("-m", "foretaste", "fit", "big.csv", "--model", endless, "-o", "m.ft")
    assert process.stderr.readline().startswith("Read big.csv")
    process.send_signal(signal.SIGINT)
    assert process.communicate() == ("", "")
    assert process.returncode == 130 and not Path("m.ft").exists()
