"""Imports run one way, from the shell down to the kernels, and never in a circle."""

import ast
import inspect
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import foretaste

PACKAGE = Path(foretaste.__file__).parent
# A part may import only from the levels before its own.
LEVELS = [
    {"errors"},
    {"checks", "extras", "memory", "progress", "settings"},
    {"files"},
    {"kernels"},
    {"data"},
    {"io"},
    {"datasets", "fitted"},
    {"queries"},
    {"recommender"},
    {"rankers"},
    {"models"},
    {"cluster", "evaluation"},
    {"server", "sklearn"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVEL = {part: level for level, parts in enumerate(LEVELS) for part in parts}
PARTS = {
    file: file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")
}


def imports(file):
    """Dotted names, from imports inside functions too."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


HOMES = {name.split(".")[-1]: name.split(".")[1] for name in imports(PACKAGE / "__init__.py")}


def parts_used(file):
    for name in imports(file):
        if (foretaste_name := name.removeprefix("foretaste.")) == name:
            continue
        first = foretaste_name.split(".")[0]
        yield HOMES.get(first, first)


@pytest.mark.parametrize("part", sorted(set(PARTS.values())))
def test_a_part_imports_only_from_below(part):
    for file in (file for file, owner in PARTS.items() if owner == part):
        used = set(parts_used(file)) - {part, "__version__"}
        assert not {other for other in used if LEVEL[other] >= LEVEL[part]}, file


def test_no_modules_import_each_other_in_a_circle():
    """Lazy imports, and those inside functions, count too."""
    modules = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): file
        for file in PARTS
    }
    del modules["foretaste"]  # it only offers names, each imported on first use
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports(file)}
        - {module}
        for module, file in modules.items()
    }
    order = list(TopologicalSorter(graph).static_order())  # raises CycleError, naming the circle
    assert order.index("foretaste.kernels.jit") < order.index("foretaste.models.base")


def test_only_kernels_are_compiled():
    """The cache of compiled code is keyed on that one folder."""
    for file, part in PARTS.items():
        compilers = {"numba.njit", "foretaste.kernels.jit.kernel", "foretaste.kernels.jit.helper"}
        assert part == "kernels" or compilers.isdisjoint(imports(file)), file


def test_every_way_to_ask_for_lists_has_the_same_options_in_the_same_order():
    """They are passed on by position."""
    from foretaste.cluster import recommend_all
    from foretaste.queries.fold_in import Newcomer
    from foretaste.queries.recommend import ListRequest
    from foretaste.recommender import Recommender

    def options(function):
        others = "self", "fitted", "model", "users", "ratings", "settings"
        parameters = inspect.signature(function).parameters.values()
        return [(each.name, each.default) for each in parameters if each.name not in others]

    for function in Recommender.recommend, Newcomer.recommend, recommend_all:
        assert options(function) == options(ListRequest.of)
