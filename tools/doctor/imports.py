"""Run by `ftshim doctor` in the user's interpreter, from 3.8 on: what would a script import?

The arguments are the script, or -m and a module. Nothing of theirs is imported or run. Each line
of the output is `extension PATH`, `missing NAME`, `error TEXT`, or `cut` for too long a search.
"""

import ast
import importlib.machinery
import os
import sys
import time

SECONDS = 30
# These choose among their compiled modules as they are imported.
WHOLE = ("mpi4py", "h5py", "tables", "netCDF4", "petsc4py")
STANDARD = os.path.dirname(os.path.realpath(ast.__file__))
Spec = importlib.machinery.ModuleSpec


def say(kind: str, text: str = "") -> None:
    line = f"{kind} {text}".replace("\n", " ")
    sys.stdout.buffer.write(os.fsencode(line) + b"\n")


def find(name: str) -> "Spec | None":
    parent, _, last = name.rpartition(".")
    if not parent:
        specs = (finder.find_spec(name, None) for finder in sys.meta_path)
        return next((spec for spec in specs if spec), None)
    package = find(parent)
    places = package and package.submodule_search_locations
    return importlib.machinery.PathFinder.find_spec(last, list(places)) if places else None


def is_installed(path: str) -> bool:
    return "-packages" + os.sep in path


def imports_of(node: ast.AST, package: str, in_functions: bool) -> "list[str]":
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        above = package.rsplit(".", node.level - 1)[0] if node.level else ""
        base = ".".join(part for part in (above, node.module) if part)
        return [base] + [f"{base}.{alias.name}" for alias in node.names]
    if isinstance(node, ast.expr) or (isinstance(node, ast.FunctionDef) and not in_functions):
        return []
    children = ast.iter_child_nodes(node)
    return [name for child in children for name in imports_of(child, package, in_functions)]


def parse(path: str) -> ast.Module:
    with open(path, "rb") as source:
        return ast.parse(source.read(), path)


def visit(name: str) -> "list[str]":
    """Says what the module is, and returns those that it leads to."""
    spec = find(name)
    places = spec and spec.submodule_search_locations
    path = os.path.realpath(spec.origin or "") if spec and spec.has_location else ""
    parent = name.rpartition(".")[0]
    if not path or (path.startswith(STANDARD) and not is_installed(path)):
        return [parent]
    if name in WHOLE:
        for folder, _, files in os.walk(os.path.dirname(path), followlinks=True):
            for file in sorted(files):
                if file.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES)):
                    say("extension", os.path.realpath(os.path.join(folder, file)))
    if not path.endswith(".py"):
        say("extension", path)
        return [parent]
    return [parent, *imports_of(parse(path), name if places else parent, not is_installed(path))]


def start(arguments: "list[str]") -> "list[str]":
    is_module = arguments[0] == "-m"
    sys.path.insert(
        0, os.getcwd() if is_module else os.path.dirname(os.path.realpath(arguments[0]))
    )
    script = ast.parse(f"import {arguments[1]}") if is_module else parse(arguments[0])
    for statement in script.body:
        if isinstance(statement, (ast.Import, ast.ImportFrom)):
            for name in {name.partition(".")[0] for name in imports_of(statement, "", False)}:
                if name and not find(name):
                    say("missing", name)
    return imports_of(script, "", True) + [f"{arguments[-1]}.__main__"] * is_module


def main() -> None:
    deadline = time.monotonic() + SECONDS
    try:
        waiting = start(sys.argv[1:])
    except (OSError, SyntaxError, ValueError) as error:
        say("error", str(error))
        return
    seen = {""}
    while waiting and time.monotonic() < deadline:
        name = waiting.pop(0)
        if name not in seen:
            seen.add(name)
            try:
                waiting += visit(name)
            except (OSError, SyntaxError, ValueError, ImportError, RecursionError):
                continue
    if waiting:
        say("cut")


main()
