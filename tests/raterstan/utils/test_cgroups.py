import sys

import pytest

from raterstan.utils import limits
from raterstan.utils.cgroups import read_free_memory

V1_MOUNT = "40 36 0:36 {root} {directory}/memory rw,relatime shared:9 - cgroup cgroup rw,memory\n"
V2_MOUNT = "46 36 0:42 {root} {directory}/unified rw,relatime - cgroup2 cgroup2 rw\n"


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def test_v2_limit_on_an_ancestor_counts_all_its_processes_but_no_page_cache(tmp_path):
    contents = {
        "cgroup": "0::/job/step/task\n",
        "mountinfo": V2_MOUNT.format(root="/", directory=tmp_path),
        "unified/job/memory.max": "1000\n",
        "unified/job/memory.stat": "anon 300\nfile 650\n",
        "unified/job/step/memory.max": "max\n",
        "unified/other/memory.max": "5\n",
    }
    write_files(tmp_path, contents)
    assert list(read_free_memory(tmp_path)) == [700]


def test_v1_limits_are_found_where_a_container_mounts_its_subtree(tmp_path):
    contents = {
        "cgroup": "5:cpu,cpuacct:/other\n4:memory:/docker/abc/worker\n0::/\n",
        "mountinfo": V1_MOUNT.format(root="/docker/abc", directory=tmp_path)
        + V2_MOUNT.format(root="/", directory=tmp_path),
        "memory/memory.limit_in_bytes": "1000\n",
        "memory/memory.stat": "rss 10\ntotal_rss 400\n",
        "memory/worker/memory.limit_in_bytes": "500\n",
        "memory/worker/memory.stat": "rss 50\ntotal_rss 50\n",
    }
    write_files(tmp_path, contents)
    assert sorted(read_free_memory(tmp_path)) == [450, 600]


def test_system_without_cgroups_has_no_limit(tmp_path):
    assert list(read_free_memory(tmp_path)) == []


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups exist only on Linux")
def test_free_memory_is_the_lowest_limit(monkeypatch):
    monkeypatch.setattr(limits, "read_free_memory", lambda directory: [900, 700])
    assert limits.get_free_memory() == 700
