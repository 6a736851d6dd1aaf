"""The first process of a test cluster's namespaces. It walls them in, and starts the servers.

python node.py FOLDER
"""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

# A kubelet sets these unless it finds them set. It sees copies, and the real ones are read-only.
_KUBELETS_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def run(*command):
    subprocess.run(command, check=True)


def wall_in(folder, hierarchies):
    """Leaves nothing writable but the folder, its own cgroups and its own network's settings."""
    run("mount", "--bind", folder, folder)
    os.chdir(folder)
    for path in ("/run", "/var/lib", "/var/log"):
        run("mount", "-t", "tmpfs", "tmpfs", path)
    run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    run("mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup")
    for controllers in hierarchies:
        (path := Path("/sys/fs/cgroup", controllers.removeprefix("name="))).mkdir()
        run("mount", "-t", "cgroup", "-o", controllers, "cgroup", path)
    run("mount", "--bind", "/proc/sys/net", "/proc/sys/net")
    run("mount", "--rbind", "/proc/sys", "/proc/sys")
    for name, value in _KUBELETS_SYSCTLS.items():
        (copy := folder / name.replace("/", ".")).write_text(f"{value}\n")
        run("mount", "--bind", copy, f"/proc/sys/{name}")
    for path in ("/proc/sys", "/"):
        run("mount", "-o", "remount,bind,ro", path)


def answer(listener):
    while True:
        listener.accept()[0].close()


def start(folder, name, command):
    with open(folder / f"{name}.log", "w") as log:
        subprocess.Popen(command, stdout=log, stderr=log)


def main(folder):
    plan = json.loads((folder / "plan.json").read_text())
    for kind, outside in plan["outside"].items():
        assert os.readlink(f"/proc/self/ns/{kind}") != outside, f"it has no {kind} namespace"
    wall_in(folder, plan["hierarchies"])
    for address in (plan["node"], plan["api_service"]):
        run("ip", "address", "add", f"{address}/32", "dev", "lo")
    # kube-proxy redirects a packet only once it has a route.
    run("ip", "route", "add", plan["services"], "dev", "lo", "src", plan["node"])
    # In place of kube-proxy, the API server's service address only accepts connections.
    listener = socket.create_server((plan["api_service"], 443))
    threading.Thread(target=answer, args=[listener], daemon=True).start()
    for name in ("etcd", "containerd", "apiserver"):
        start(folder, name, plan["servers"].pop(name))
    while not Path("/run/containerd/containerd.sock").exists():
        time.sleep(0.1)
    for image in folder.glob("image-*.tar"):
        run("ctr", "--namespace", "k8s.io", "--connect-timeout", "2m", "images", "import", image)
    # A line says that the API server is ready. The controller manager would not wait for it.
    if not sys.stdin.readline():
        return
    for name, command in plan["servers"].items():
        start(folder, name, command)
    # Its input closes when the tests end, however they end. The kernel then kills all the rest.
    threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0))).start()
    while True:
        os.wait()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
