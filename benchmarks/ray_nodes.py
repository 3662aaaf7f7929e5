"""A Ray cluster of two nodes on one machine, each in a network namespace. Needs Linux and root.

The namespaces are joined by one veth pair and have no other route, so nothing else is reachable.
"""

import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.errors import BenchmarkError
from benchmarks.process import REPOSITORY_ROOT

_PORT = 6379
_OBJECT_STORE_BYTES = 300_000_000
_TIMEOUT_SECONDS = 300
_POLL_SECONDS = 0.1
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_TOKEN": secrets.token_hex(),  # shared by the nodes of this run only
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # see _START_SCRIPT
    "RAY_worker_niceness": "0",  # the priority of the single process that it is compared with
    "PYTHONPATH": str(REPOSITORY_ROOT),
    "PYTHONUNBUFFERED": "1",
}
# Ray finds a node's address by looking up the route to a public DNS server, even if the address is
# given. The variable above turns that off, but `ray start` then refuses a second node.
_START_SCRIPT = """
from ray._private import ray_constants, services
from ray.scripts import scripts
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda _: {address!r}
scripts.main()
"""
# Without this file in its home directory, the head node queries cloud metadata services.
_BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"


@dataclass(frozen=True)
class Node:
    """A network namespace with one address."""

    namespace: str
    address: str
    log_directory: Path

    def start_process(self, command: Sequence[str], log_name: str) -> subprocess.Popen[bytes]:
        """Start `command` in the namespace, with its output in `log_directory / log_name`."""
        with (self.log_directory / log_name).open("w") as log:
            return subprocess.Popen(
                ["ip", "netns", "exec", self.namespace, *command],
                cwd=REPOSITORY_ROOT,
                env=os.environ | _ENVIRONMENT,
                stdout=log,
                stderr=log,
            )

    def start_ray(self, *options: str) -> None:
        """Start Ray with one CPU, and wait until it is ready."""
        log_name = f"{self.namespace}.log"
        (self.log_directory / _BOOTSTRAP_FILE).write_text("provider: {type: local}\n")
        command = ["env", f"HOME={self.log_directory}", sys.executable, "-c"]
        command += [_START_SCRIPT.format(address=self.address), "start", "--disable-usage-stats"]
        command += [f"--node-ip-address={self.address}", "--num-cpus=1", *options]
        command.append(f"--object-store-memory={_OBJECT_STORE_BYTES}")
        if self.start_process(command, log_name).wait(_TIMEOUT_SECONDS):
            raise BenchmarkError(
                f"Ray did not start:\n{(self.log_directory / log_name).read_text()}"
            )

    def list_pids(self) -> list[int]:
        """Return the processes in the namespace."""
        return [int(pid) for pid in _run_ip("netns", "pids", self.namespace).split()]

    def has_running_task(self) -> bool:
        """Return whether a Ray worker's process title names one of loadahead's tasks."""
        for pid in self.list_pids():
            with suppress(OSError):  # the process has just exited
                if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"ray::_run_"):
                    return True
        return False

    def kill_processes(self) -> None:
        """Kill every process in the namespace, as a power failure of the node would."""
        while pids := self.list_pids():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(_POLL_SECONDS)


@dataclass(frozen=True)
class Cluster:
    """The head node, on which commands run, and a second node that may be killed."""

    head: Node
    worker: Node

    @property
    def address(self) -> str:
        return f"{self.head.address}:{_PORT}"

    def start_worker(self) -> None:
        """Join the second node to the cluster, unless it is running."""
        if not self.worker.list_pids():
            self.worker.start_ray(f"--address={self.address}")


@contextmanager
def start_cluster(directory: Path) -> Iterator[Cluster]:
    """Yield a running cluster. Its processes and namespaces are removed afterwards."""
    head = Node(f"loadahead-{os.getpid()}-head", "10.77.0.1", directory)
    worker = Node(f"loadahead-{os.getpid()}-worker", "10.77.0.2", directory)
    with ExitStack() as stack:
        for node in (head, worker):
            _run_ip("netns", "add", node.namespace)
            stack.callback(_run_ip, "netns", "delete", node.namespace)
            stack.callback(node.kill_processes)
        peer = ["peer", "name", "veth0", "netns", worker.namespace]
        _run_ip("-n", head.namespace, "link", "add", "veth0", "type", "veth", *peer)
        for node in (head, worker):
            _run_ip("-n", node.namespace, "address", "add", f"{node.address}/24", "dev", "veth0")
            for device in ("lo", "veth0"):
                _run_ip("-n", node.namespace, "link", "set", device, "up")
        options = ["--head", f"--port={_PORT}", "--include-dashboard=false"]
        head.start_ray(*options, f"--temp-dir={directory / 'ray'}")
        cluster = Cluster(head, worker)
        cluster.start_worker()
        yield cluster


def wait_until(condition: Callable[[], bool], description: str) -> None:
    """Poll `condition`. Raise BenchmarkError with `description` at the timeout."""
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"timeout after {_TIMEOUT_SECONDS} s waiting until {description}")
        time.sleep(_POLL_SECONDS)


def _run_ip(*arguments: str) -> str:
    result = subprocess.run(["ip", *arguments], capture_output=True, text=True)
    if result.returncode:
        raise BenchmarkError(f"ip {' '.join(arguments)} failed: {result.stderr.strip()}")
    return result.stdout
