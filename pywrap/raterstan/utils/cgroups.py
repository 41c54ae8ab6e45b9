"""Memory limits of Linux control groups, as set by containers, systemd and cluster schedulers."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

# By file system type: the limit's file, and the key in memory.stat of unreclaimable memory.
_MEMORY_FILES = {
    "cgroup": ("memory.limit_in_bytes", "total_rss"),
    "cgroup2": ("memory.max", "anon"),
}


def read_free_memory(process_directory: Path) -> Iterator[int]:
    """Yield the free bytes under each limit on a process, given its directory in /proc."""
    for file_system, directory in _find_cgroups(process_directory):
        limit_file, usage_key = _MEMORY_FILES[file_system]
        if (limit := _read_kernel_file(directory / limit_file).strip()).isdecimal():
            usage = dict(map(str.split, _read_kernel_file(directory / "memory.stat").splitlines()))
            yield int(limit) - int(usage.get(usage_key, 0))


def _find_cgroups(process_directory: Path) -> Iterator[tuple[str, Path]]:
    """Yield the file system type and directory of the process's cgroups and of their ancestors."""
    memberships = _read_kernel_file(process_directory / "cgroup")
    paths = {
        "cgroup": re.findall(r"(?m)^\d+:[^:]*\bmemory\b[^:]*:(.*)", memberships),
        "cgroup2": re.findall(r"(?m)^0::(.*)", memberships),
    }
    mounts = _read_kernel_file(process_directory / "mountinfo")
    mount_pattern = r"(?m)^(?:\S+ ){3}(\S+) (\S+) .* - (cgroup2?) "
    for root, mount_point, file_system in re.findall(mount_pattern, mounts):
        for path in map(PurePosixPath, paths[file_system]):
            for group in [path, *path.parents]:
                if group.is_relative_to(root):  # a container mounts only its own subtree
                    yield file_system, Path(mount_point, group.relative_to(root))


def _read_kernel_file(path: Path) -> str:
    """Return "" if the file is unavailable, as when its controller is not enabled."""
    with suppress(OSError):
        return os.fsdecode(path.read_bytes())
    return ""
