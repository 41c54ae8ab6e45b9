"""Compiling Stan code into executables that are cached by content."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import batched
from pathlib import Path

from raterstan.backend.cache import get_cache_directory, lock_path
from raterstan.backend.comments import strip_comments
from raterstan.backend.platforms import get_platform
from raterstan.backend.processes import run_commands
from raterstan.backend.toolchain import Toolchain
from raterstan.utils.concurrency import get_core_count
from raterstan.utils.hashing import compute_digest
from raterstan.utils.progress import print_status

STANC_OPTIONS = ["--O1", "--name=program", "--filename-in-msg=program.stan"]
MAX_PARALLEL_COMPILERS = 4  # each uses about 2 GB


def get_executable_path(code: str, toolchain: Toolchain) -> Path:
    """Return the cache path of the program's executable, which exists only once it is complete.

    Programs that differ only in // comments share a path. Any change to this key makes every user
    recompile, which is why it includes /* */ comments.
    """
    key = "\n".join([strip_comments(code, keep_block_comments=True), *STANC_OPTIONS])
    name = f"program-{compute_digest(key)[:20]}{get_platform().executable_suffix}"
    return get_cache_directory() / f"programs-{toolchain.fingerprint[:16]}" / name


def compile_program(code: str, name: str, toolchain: Toolchain) -> Path:
    """Return the program's executable, compiling it unless it is cached."""
    compile_programs({name: code}, toolchain)
    return get_executable_path(code, toolchain)


def compile_programs(code_by_name: Mapping[str, str], toolchain: Toolchain) -> None:
    """Compile the programs that are not cached, one per core at a time."""
    names = {get_executable_path(code, toolchain): name for name, code in code_by_name.items()}
    # Sorted, so that all processes acquire their locks in the same order.
    targets = sorted(target for target in names if not target.exists())
    for batch in batched(targets, min(get_core_count(), MAX_PARALLEL_COMPILERS), strict=False):
        with ExitStack() as stack:
            paths = []
            for target in batch:
                if path := stack.enter_context(_stage_build(target)):
                    name = names[target]
                    print_status(f"Compiling {name}. This happens once and takes about a minute.")
                    Path(f"{path}.stan").write_text(code_by_name[name], encoding="utf-8")
                    paths.append(path)
            if paths:
                _build_executables(paths, batch[0].with_name("main.o"), toolchain)


def _build_executables(paths: list[Path], main_object: Path, toolchain: Toolchain) -> None:
    """Build each of `paths` from the .stan file beside it."""
    run = partial(run_commands, cwd=toolchain.cmdstan, core_count=get_core_count())
    compiler, linker = toolchain.compile_command, toolchain.link_command
    run([toolchain.stanc, *STANC_OPTIONS, f"--o={path}.hpp", f"{path}.stan"] for path in paths)
    commands = [[*compiler, "-x", "c++", "-o", f"{path}.o", f"{path}.hpp"] for path in paths]
    # CmdStan's prebuilt main.o has other compiler flags, and linking against it corrupts memory.
    with _stage_build(main_object) as staged_main_object:
        if staged_main_object:
            run([[*compiler, "-o", staged_main_object, "src/cmdstan/main.cpp"], *commands])
    if not staged_main_object:
        run(commands)
    run([*linker, f"{path}.o", main_object, *toolchain.libraries, "-o", path] for path in paths)


@contextmanager
def _stage_build(target: Path) -> Iterator[Path | None]:
    """Yield a temporary path that is renamed to `target` on success, or None if `target` exists."""
    with ExitStack() as stack:
        if not target.exists():
            stack.enter_context(lock_path(target))
        if target.exists():
            yield None
            return
        prefix = f"{target.name}.building-"
        for stale_directory in target.parent.glob(f"{prefix}*"):
            shutil.rmtree(stale_directory, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as directory:
            yield (temporary_path := Path(directory) / target.name)
            temporary_path.replace(target)
