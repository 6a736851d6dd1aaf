"""A real cluster of one node, in network, mount, pid and cgroup namespaces of its own."""

import json
import os
import secrets
import shutil
import ssl
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import pytest
import yaml

from human42.stack.ports import free_port
from tests.support.compose import CHECKOUT
from tests.support.kubernetes import servers
from tests.support.kubernetes.images import write_images
from tests.support.network import in_network
from tests.support.world import eventually

NAMESPACE = "human42-jobs"
_GROUPS = {
    "Job": "apis/batch/v1",
    "NetworkPolicy": "apis/networking.k8s.io/v1",
    "RuntimeClass": "apis/node.k8s.io/v1",
    "Role": "apis/rbac.authorization.k8s.io/v1",
    "RoleBinding": "apis/rbac.authorization.k8s.io/v1",
}


def shipped(kind=None):
    manifest = (CHECKOUT / "deploy/kubernetes/runner.yaml").read_text()
    return [item for item in yaml.safe_load_all(manifest) if kind in (None, item["kind"])]


def _path(kind):
    plural = kind.lower().replace("policy", "policie").replace("class", "classe") + "s"
    within = "" if kind in ("Namespace", "Node", "RuntimeClass") else f"/namespaces/{NAMESPACE}"
    return f"/{_GROUPS.get(kind, 'api/v1')}{within}/{plural}"


class Cluster:
    """What its administrator can do."""

    def __init__(self, folder, port, token, pid):
        self._network = f"/proc/{pid}/ns/net"
        self.containerd = f"/proc/{pid}/root/run/containerd/containerd.sock"
        self.folder, self.port, self.server = folder, port, f"https://127.0.0.1:{port}"
        self.authority = folder / "ca.pem"
        self.administrator = folder / "admin.json"
        self.kubeconfig = folder / "runner.json"
        self.api = httpx2.Client(
            base_url=self.server,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=self.authority),
            trust_env=False,
            timeout=60,
        )

    def all(self, kind):
        return self.api.get(_path(kind)).raise_for_status().json()["items"]

    def create(self, item):
        self.api.post(_path(item["kind"]), json=item).raise_for_status()

    def delete(self, kind, name):
        self.api.delete(f"{_path(kind)}/{name}").raise_for_status()

    def replace(self, item):
        path = f"{_path(item['kind'])}/{item['metadata']['name']}"
        self.api.put(path, json=item).raise_for_status()

    def token_of(self, account):
        path = f"{_path('ServiceAccount')}/{account}/token"
        made = self.api.post(path, json={"spec": {"expirationSeconds": 7200}})
        return made.raise_for_status().json()["status"]["token"]

    def inside(self):
        """Sockets that this thread makes meanwhile are on the node."""
        return in_network(self._network)

    def enforce_policies(self, how):
        """For pods that start from now on: "reject", "drop" or "ignore"."""
        (self.folder / "enforcement").write_text(how)

    def install(self):
        for item in shipped():
            self.create(item)
        token = self.token_of("human42-runner")
        servers.write_kubeconfig(self.kubeconfig, self.server, self.authority, token)
        eventually(lambda: len(self.all("ServiceAccount")) == 2)
        eventually(lambda: any(not node["spec"].get("taints") for node in self.all("Node")))


def _own_cgroups():
    """By the controllers of each cgroup v1 hierarchy, the folder of this process's cgroup."""
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {
        controllers: Path("/sys/fs/cgroup", controllers.removeprefix("name="), path.lstrip("/"))
        for _, controllers, path in lines
        if controllers
    }


@contextmanager
def _cgroup(path):
    def removed():
        for folder, _, _ in os.walk(path, topdown=False):
            with suppress(OSError):
                os.rmdir(folder)
        return not path.exists()

    path.mkdir()
    try:
        for name in ("cpuset.cpus", "cpuset.mems"):
            if (path / name).exists():
                (path / name).write_text((path.parent / name).read_text())
        yield path
    finally:
        eventually(removed)


@contextmanager
def cluster(with_services=False):
    """With services it has kube-proxy, DNS and the controllers of Deployments and volumes."""
    if sys.platform != "linux" or os.geteuid() or "memory" not in _own_cgroups():
        pytest.skip("a node needs Linux with cgroup v1, and root")
    if not (
        shutil.which("containerd") and shutil.which("busybox") and servers.CNI_PLUGINS.exists()
    ):
        pytest.skip("a node needs containerd, containernetworking-plugins and busybox-static")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="human42-k8s-")))
        port, token, own = free_port(), secrets.token_hex(), _own_cgroups()
        cgroups = [stack.enter_context(_cgroup(path / folder.name)) for path in own.values()]
        write_images(folder)
        kinds = ("net", "mnt", "pid", "cgroup")
        plan = {
            "outside": {kind: os.readlink(f"/proc/self/ns/{kind}") for kind in kinds},
            "hierarchies": list(own),
            "node": servers.NODE,
            "services": servers.SERVICES,
            "api_service": servers.API_SERVICE,
            "servers": servers.configure(folder, port, token, with_services),
        }
        (folder / "plan.json").write_text(json.dumps(plan, default=str))
        joining = "".join(f"echo $$ > '{path}/cgroup.procs' && " for path in cgroups)
        command = [
            *(sys.executable, "-m", "human42.stack.private_network", str(port)),
            *("/bin/sh", "-c", f'{joining} exec "$@"', "sh"),
            *("unshare", "--mount", "--pid", "--cgroup", "--ipc", "--uts", "--mount-proc"),
            *("--kill-child", sys.executable, "-I", Path(__file__).with_name("node.py"), folder),
        ]
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "PYTHONPATH": str(CHECKOUT)}
        environment["TMPDIR"] = "/run"
        node = stack.enter_context(
            subprocess.Popen(command, cwd=folder, env=environment, stdin=subprocess.PIPE)
        )
        running = Cluster(folder, port, token, node.pid)
        stack.enter_context(running.api)
        eventually(lambda: running.api.get("/readyz").raise_for_status(), every=0.5)
        node.stdin.write(b"\n")
        node.stdin.flush()
        running.install()
        yield running
