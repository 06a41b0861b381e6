import psutil
import pytest

from foretaste.memory import memory_limit

NO_LIMIT_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 1000}),
        ("0::/jobs/7", {"jobs/memory.max": 1000, "jobs/7/memory.max": "max"}),
        ("4:memory:/docker/abc\n3:cpu:/", {"memory/memory.limit_in_bytes": 1000}),
        (
            "4:cpu,memory:/job\n0::/",
            {
                "memory/memory.limit_in_bytes": NO_LIMIT_V1,
                "memory/job/memory.limit_in_bytes": 1000,
                "memory/other/memory.limit_in_bytes": 5,
            },
        ),
    ],
)
def test_a_control_group_limits_memory(tmp_path, membership, files):
    texts = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory_limit(tmp_path) == 1000


def test_without_control_groups_the_machine_is_the_limit(tmp_path):
    assert memory_limit(tmp_path) == psutil.virtual_memory().total
