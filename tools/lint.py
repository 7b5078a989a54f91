"""Run clang-format, clang-tidy, ruff and mypy. Use it through `tools/dev lint [--fix]`."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CACHE = Path(os.environ["SYMSHAPE_CACHE"])


def run(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def capture(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def find_dependencies() -> dict[Path, list[Path]]:
    """Map each compiled source to the project's files that went into it."""
    dependencies = {}
    for record in capture("ninja", "-C", BUILD, "-t", "deps").strip().split("\n\n"):
        names = [line.strip() for line in record.splitlines()[1:]]
        paths = [(BUILD / name).resolve() for name in names if not name.startswith("/usr/")]
        ours = [path for path in paths if path.is_relative_to(ROOT)]
        for path in ours:
            if path.suffix in (".c", ".cpp"):
                dependencies[path] = [each for each in ours if "pch" not in each.name]
    return dependencies


def run_clang_tidy() -> bool:
    """Skip each source that has passed with the same contents, flags and tool."""
    passed = CACHE / "clang-tidy"
    passed.mkdir(exist_ok=True)
    setup = capture("clang-tidy-22", "--version") + (ROOT / ".clang-tidy").read_text()
    dependencies = find_dependencies()

    def check(entry: dict[str, str]) -> bool:
        source = Path(entry["file"])
        if source.is_relative_to(BUILD) or not source.is_relative_to(ROOT):
            return True
        digest = hashlib.sha256((setup + entry["command"].replace(str(ROOT), "")).encode())
        for path in dependencies[source]:
            digest.update(path.read_bytes())
        stamp = passed / digest.hexdigest()
        if not stamp.exists() and run("clang-tidy-22", "--quiet", "-p", BUILD, source):
            stamp.touch()
        return stamp.exists()

    entries = json.loads((BUILD / "compile_commands.json").read_text())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(check, entries)))


def main() -> None:
    fix = "--fix" in sys.argv[1:]
    sources = [
        path
        for folder in ("docs", "include", "lib", "python", "test", "tools")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".c", ".cpp", ".h")
    ]
    results = {
        "clang-format": run("clang-format-22", "-Werror", "-i" if fix else "-n", *sources),
        "ruff format": run("ruff", "format", "--no-cache", *([] if fix else ["--check"])),
        "ruff": run("ruff", "check", "--no-cache", *(["--fix"] if fix else [])),
    }
    if not fix:
        results["mypy"] = run("mypy", "--cache-dir", CACHE / "mypy")
        results["clang-tidy"] = run_clang_tidy()
    failures = [tool for tool, succeeded in results.items() if not succeeded]
    if failures:
        sys.exit(f"lint failed: {', '.join(failures)}")
    print(f"lint passed: {', '.join(results)}")


if __name__ == "__main__":
    main()
