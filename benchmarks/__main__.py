"""Run the benchmarks and rebuild docs/benchmarks.md.

A suite is any module in this folder with `run(bench: Bench) -> Section`. Its `ORDER` places it on
the page. If it has `JOBS`, it is run and recorded one job at a time, which `bench.jobs` names.
One with `ON_REQUEST` runs only when it is named, and is not recorded.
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
        if suite in names
        or jobs[suite].intersection(names)
        or not (names or hasattr(suites[suite], "ON_REQUEST"))
    }


def main() -> None:
    suites = discover()
    options = vars(_parser(suites).parse_args())
    selected = select(suites, options.pop("names"))
    every_job = {name: list(getattr(suite, "JOBS", ())) for name, suite in suites.items()}
    if options.pop("page_only"):
        return page.build(every_job)
    if not DATA.is_dir():
        sys.exit(f"The real ratings are not in {DATA}. Set FORETASTE_BENCH_DATA to their folder.")

    failed = []
    for name, named in selected.items():
        if options["only"] == "peers" and not every_job[name]:
            continue
        sections = []
        for job in [job for job in every_job[name] if job in named or not named] or [None]:
            bench = Bench(jobs=frozenset([job] if job else []), **options)
            try:
                sections.append(suites[name].run(bench))
            except subprocess.CalledProcessError:
                failed.append(job or name)
                continue
            if not bench.only and not hasattr(suites[name], "ON_REQUEST"):
                page.record(name, sections[-1], bench)
        if sections:
            print(page.markdown(page.joined(sections)), end="\n\n", flush=True)
    page.build(every_job)
    if failed:
        sys.exit(f"These failed, and any earlier results stand: {', '.join(failed)}.")
    return None


def _parser(suites: dict[str, ModuleType]) -> ArgumentParser:
    listing = ["suites and their jobs:"]
    for name, suite in suites.items():
        listing.append(f"  {name:15}{(suite.__doc__ or '').splitlines()[0]}")
        if hasattr(suite, "JOBS"):
            listing.append(f"  {'':15}  {', '.join(suite.JOBS)}")
    parser = ArgumentParser(
        prog="python -m benchmarks",
        description="Run suites or single jobs, print their targets, and rebuild the page.",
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
        help="to install the peers with; 3.12.5 or a later 3.12 suits them all",
    )
    add("--page-only", action="store_true", help="rebuild the page from the recorded results")
    return parser


if __name__ == "__main__":
    main()
