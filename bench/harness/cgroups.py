"""Finds the cgroup that we run in. Caps are nested under it, so that its own limits still hold."""

from pathlib import Path

from bench.harness.errors import BenchError

NEEDS = "root or a delegated cgroup (systemd-run --user --scope -p Delegate=yes bench/run ...)"


def mount_of(kind: str, option: str = "rw") -> tuple[str, Path] | None:
    """The group at the top of a mounted hierarchy, and where it is mounted."""
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        place, _, source = (part.split() for part in line.partition(" - "))

        if source[0] == kind and option in source[-1].split(","):
            return place[3], Path(place[4])

    return None


def own_group(controller: str) -> Path:
    """Its folder: in the controller's hierarchy of version 1 if there is one, else in version 2."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    groups = {name: group for _, names, group in lines for name in names.split(",")}

    group = groups.get(controller, groups.get(""))
    mount = mount_of("cgroup", controller) if controller in groups else mount_of("cgroup2")

    if group is None or mount is None or not Path(group).is_relative_to(mount[0]):
        raise BenchError(f"a {controller} cap needs our own cgroup to be mounted, and it is not")

    return mount[1] / Path(group).relative_to(mount[0])
