"""The configuration and the command of each server in a test cluster."""

import json
import subprocess
import sys
from pathlib import Path

from human42.stack.programs import Program
from tests.support.compose import fetched
from tests.support.kubernetes.images import GNU

KUBERNETES = Program("Kubernetes", "kubernetes-server", "1.34.3")
ETCD = Program("etcd", "etcd", "3.4.16")
COREDNS = Program("CoreDNS", "coredns", "1.8.4")
CNI_PLUGINS = Path("/usr/lib/cni")
# All of these addresses exist only in the cluster's own network namespace.
NODE = "192.0.2.1"
API_SERVICE = "10.96.0.1"
SERVICES = "10.96.0.0/24"
_CONTROLLERS = "job,ttl-after-finished,garbagecollector,serviceaccount,resourcequota,nodelifecycle"
_SERVICE_CONTROLLERS = ",deployment,replicaset,endpointslice,persistentvolume-binder"
_COREFILE = """
.:53 {{
  bind {node}
  kubernetes cluster.local {{
    kubeconfig {kubeconfig} test
  }}
}}
"""
_CONTAINERD = """
version = 2
root = "{folder}/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{folder}/cni"
conf_dir = "{folder}/cni"
"""


def write_kubeconfig(path, server, authority, token):
    cluster = {"server": server, "certificate-authority": str(authority)}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(json.dumps(config))
    return path


def configure(folder, port, token, with_services):
    """Returns the commands, which run in the folder."""
    programs, server = fetched(KUBERNETES), f"https://127.0.0.1:{port}"
    certifying = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    certifying += " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    subprocess.run(["openssl", *certifying.split()], cwd=folder, check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    admin = write_kubeconfig(folder / "admin.json", server, folder / "ca.pem", token)
    (folder / "containerd.toml").write_text(_CONTAINERD.format(folder=folder, pause=GNU))
    _configure_network(folder, server, token)
    _configure_kubelet(folder, with_services)
    controller = f"--kubeconfig={admin}", "--leader-elect=false", "--secure-port=0"
    commands = {
        "etcd": [fetched(ETCD) / "etcd", "--data-dir=/run/etcd"],
        "apiserver": [
            programs / "kube-apiserver",
            *("--etcd-servers=http://127.0.0.1:2379", f"--secure-port={port}"),
            *(f"--advertise-address={NODE}", f"--service-cluster-ip-range={SERVICES}"),
            *("--tls-cert-file=ca.pem", "--tls-private-key-file=key.pem"),
            *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
            *("--service-account-key-file=ca.pem", "--service-account-signing-key-file=key.pem"),
            f"--service-account-issuer={server}",
            "--kubelet-preferred-address-types=InternalIP",
        ],
        "controllers": [
            *(programs / "kube-controller-manager", *controller),
            f"--controllers={_CONTROLLERS}{_SERVICE_CONTROLLERS * with_services}",
        ],
        "scheduler": [programs / "kube-scheduler", *controller],
        "containerd": ["containerd", "--config=containerd.toml"],
        "kubelet": [
            *(programs / "kubelet", f"--kubeconfig={admin}", "--config=kubelet.json"),
            *(f"--root-dir={folder}/kubelet", f"--node-ip={NODE}", "--hostname-override=node"),
        ],
    }
    return commands | (_services(folder, programs, admin) if with_services else {})


def _services(folder, programs, admin):
    (folder / "Corefile").write_text(_COREFILE.format(node=NODE, kubeconfig=admin))
    # With these at 0, it leaves the kernel's own settings as they are.
    untouched = ("max-per-core", "tcp-timeout-established", "tcp-timeout-close-wait")
    return {
        "dns": [fetched(COREDNS) / "coredns"],
        "proxy": [
            *(programs / "kube-proxy", f"--kubeconfig={admin}", "--hostname-override=node"),
            *(f"--conntrack-{name}=0" for name in untouched),
            "--oom-score-adj=0",
        ],
    }


def _configure_network(folder, server, token):
    (cni := folder / "cni").mkdir()
    for name in ("ptp", "host-local", "loopback"):
        (cni / name).symlink_to(CNI_PLUGINS / name)
    plugin = Path(__file__).with_name("policy_plugin.py")
    (cni / "policies").write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{plugin}"\n')
    (cni / "policies").chmod(0o755)
    (mode_file := folder / "enforcement").write_text("reject")
    addresses = {"type": "host-local", "subnet": "10.244.0.0/16", "routes": [{"dst": "0.0.0.0/0"}]}
    policies = {"server": server, "token": token, "ca": str(folder / "ca.pem")}
    policies |= {"mode_file": str(mode_file), "gateway": "10.244.0.1"}
    plugins = [{"type": "ptp", "ipam": addresses}, {"type": "policies", **policies}]
    network = {"cniVersion": "0.4.0", "name": "pods", "plugins": plugins}
    (cni / "pods.conflist").write_text(json.dumps(network))


def _configure_kubelet(folder, with_services):
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "evictionHard": {"memory.available": "0%"},
        "imageGCHighThresholdPercent": 100,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "volumePluginDir": f"{folder}/volume-plugins",
    }
    if with_services:
        config |= {"clusterDNS": [NODE], "clusterDomain": "cluster.local"}
    (folder / "kubelet.json").write_text(json.dumps(config))
