"""Run the benchmarks and rebuild docs/benchmarks.md.

A suite is any module in this folder with `run(bench: Bench) -> Section`. Its `ORDER` places it on
the page, and the keys of its `JOBS`, if it has them, can be run singly.
"""

import pkgutil
import subprocess
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from types import ModuleType

import benchmarks
from benchmarks.harness import page
from benchmarks.harness.bench import Bench
from benchmarks.harness.splits import DATA


def discover() -> dict[str, ModuleType]:
    """The suites by name, in the page's order."""
    found = pkgutil.iter_modules(benchmarks.__path__)
    names = [module.name for module in found if not module.name.startswith("_")]
    modules = {name: import_module(f"benchmarks.{name}") for name in names}
    suites = [(name, module) for name, module in modules.items() if hasattr(module, "run")]
    return dict(sorted(suites, key=lambda suite: getattr(suite[1], "ORDER", 100)))


def select(suites: dict[str, ModuleType], names: list[str]) -> dict[str, frozenset[str]]:
    """The suites to run, each with the jobs named in it, or with none if it is to run whole."""
    jobs = {name: frozenset(getattr(suite, "JOBS", ())) for name, suite in suites.items()}
    if unknown := set(names).difference(suites, *jobs.values()):
        sys.exit(f"No suite or job is called {', '.join(sorted(unknown))}. --help lists them.")
    return {
        suite: frozenset() if suite in names else jobs[suite].intersection(names)
        for suite in suites
        if not names or suite in names or jobs[suite].intersection(names)
    }


def main() -> None:
    suites = discover()
    options = vars(_parser(suites).parse_args())
    selected = select(suites, options.pop("names"))
    if options.pop("page_only"):
        return page.build(list(suites))
    if not DATA.is_dir():
        sys.exit(f"The real ratings are not in {DATA}. Set FORETASTE_BENCH_DATA to their folder.")

    failed = []
    for name, jobs in selected.items():
        if options["only"] == "peers" and not hasattr(suites[name], "JOBS"):
            continue
        bench = Bench(jobs=jobs, **options)
        try:
            section = suites[name].run(bench)
        except subprocess.CalledProcessError:
            failed.append(name)
            continue
        print(page.markdown(section), end="\n\n", flush=True)
        if not jobs and not bench.only:
            page.record(name, section, bench)
            page.build(list(suites))
    if failed:
        sys.exit(f"These suites failed, and any earlier results stand: {', '.join(failed)}.")
    return None


def _parser(suites: dict[str, ModuleType]) -> ArgumentParser:
    listing = ["suites and their jobs:"]
    for name, suite in suites.items():
        listing.append(f"  {name:12}{(suite.__doc__ or '').splitlines()[0]}")
        if hasattr(suite, "JOBS"):
            listing.append(f"  {'':12}  {', '.join(suite.JOBS)}")
    parser = ArgumentParser(
        prog="python -m benchmarks",
        description="Run suites and rebuild docs/benchmarks.md. Single jobs are only printed.",
        epilog="\n".join(listing),
        formatter_class=RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="SUITE or JOB", help="default: every suite")
    add("--only", choices=["ours", "peers"], help="time one side, and leave the page alone")
    add("--all-peers", action="store_true", help="also time the peers that no target names")
    add("--seeds", type=int, default=Bench.seeds, help="seeds to average accuracy over (3)")
    add("--threads", type=int, default=Bench.threads, help="threads for every library (2)")
    add(
        "--peer-python",
        default=Bench.peer_python,
        help="to install the peers with; 3.12.5+ for LensKit",
    )
    add("--page-only", action="store_true", help="rebuild the page from the recorded results")
    return parser


if __name__ == "__main__":
    main()
