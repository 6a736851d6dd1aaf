"""deploy/kubernetes/world in a real cluster of one node, on the images that Docker built."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from human42.stack.programs import POSTGRES, TEMPORAL, Program
from substrate.settings.folders import Folders
from tests.support.compose import CHECKOUT, fetched
from tests.support.debian import require_programs
from tests.support.installed import (
    PATIENCE_SECONDS,
    Installed,
    client,
    config_for,
    inference_host,
    scripted_models,
)
from tests.support.kubernetes.cluster import cluster as started_cluster
from tests.support.kubernetes.servers import NODE
from tests.support.minio import Bucket, minio
from tests.support.world import eventually, section

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.timeout(PATIENCE_SECONDS)]

KUBECTL = Program("kubectl", "kubernetes-client", "1.34.3")
IMAGES = {"world": "human42:0.1.0", "runner": "human42-runner:0.1.0"}
# The processes' own logins need their passwords.
ACCESS = "local all all trust\nhost all human42 all trust\nhost all all all scram-sha-256\n"
ON_THE_VOLUME = ("engine", "broker", "api", "gate", "owner")


class Administrator:
    """With the manual's kustomization in a folder beside a copy of `deploy/`."""

    def __init__(self, cluster, folder):
        path = os.pathsep.join([str(fetched(KUBECTL)), os.environ["PATH"]])
        self._variables = {"PATH": path, "KUBECONFIG": cluster.administrator, "HOME": folder}
        shutil.copytree(CHECKOUT / "deploy/kubernetes", folder / "human42/deploy/kubernetes")
        manual = (CHECKOUT / "docs/kubernetes-world.md").read_text()
        self.kustomization = yaml.safe_load(re.search(r"```yaml\n(.*?)```", manual, re.S)[1])
        (own := folder / "my-world").mkdir()
        self.folder = own
        (own / "database.url").write_text(f"postgresql://human42@{NODE}:5432/human42")
        (own / "openrouter.key").write_text("unused")
        (own / "config.toml").touch()
        self.customise()

    def customise(self, **changes):
        (self.folder / "kustomization.yaml").write_text(json.dumps(self.kustomization | changes))

    def run(self, *command, **options):
        options = {"env": self._variables, "capture_output": True, "text": True} | options
        return subprocess.run(command, **options)

    def must(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def get(self, *what):
        return json.loads(self.must("kubectl", "get", "--output=json", *what))

    def within(self, process, *command):
        namespace = "human42-runner" if process == "runner" else "human42"
        return self.run("kubectl", "-n", namespace, "exec", f"deploy/{process}", "--", *command)

    def install(self, *source):
        return self.run(CHECKOUT / "deploy/install.sh", "kubernetes", self.folder, *source)

    def give_the_broker(self, *files):
        secrets = self.kustomization["secretGenerator"]
        next(each for each in secrets if each["name"] == "broker-keys")["files"] += files
        self.customise()

    def address_of(self, service):
        spec = self.get("-n", "human42", "service", service)["spec"]
        return f"{spec['clusterIP']}:{spec['ports'][0]['port']}"


@pytest.fixture(scope="module")
def cluster():
    require_programs("iptables")
    with started_cluster(with_services=True) as running:
        yield running


@pytest.fixture(scope="module")
def admin(cluster, tmp_path_factory):
    return Administrator(cluster, tmp_path_factory.mktemp("kustomization"))


@pytest.fixture(scope="module")
def images(docker, cluster, admin):
    names = {each["name"]: each["newName"] for each in admin.kustomization["images"]}
    tags = [f"{names[name]}:{tag}" for name, tag in (i.split(":") for i in IMAGES.values())]
    for target, tag in zip(IMAGES, tags, strict=True):
        building = ["docker", "build", "-f", "deploy/Dockerfile", "--target", target, "-t", tag]
        docker.must(*building, ".", seconds=PATIENCE_SECONDS)
    docker.must("docker", "save", "--output", "/tmp/images.tar", *tags)
    ctr = ["ctr", "--address", cluster.containerd, "--namespace", "k8s.io"]
    admin.must(*ctr, "images", "import", archive := docker.file("/tmp/images.tar"))
    archive.unlink()


@pytest.fixture(scope="module")
def servers(cluster):
    """PostgreSQL and Temporal's development server, on the node and outside any pod."""
    postgres = fetched(POSTGRES)
    with ExitStack() as stack:
        shutil.chown(data := Path(stack.enter_context(tempfile.TemporaryDirectory())), "nobody")
        as_nobody = {"user": "nobody", "cwd": data, "stdout": subprocess.DEVNULL}
        run = partial(subprocess.run, check=True, **as_nobody)
        run([postgres / "initdb", "-U", "postgres", "-E", "UTF8", "--no-sync", data])
        (data / "pg_hba.conf").write_text(ACCESS)
        control = [postgres / "pg_ctl", "-D", data, "-l", data / "log", "-t", "600"]
        developing = ["server", "start-dev", "--headless", "--log-level=error", "--ip=0.0.0.0"]
        with cluster.inside():
            run([*control, "-o", f"-h {NODE} -k {data}", "start"])
            stack.callback(run, [*control, "stop"])
            temporal = subprocess.Popen([fetched(TEMPORAL) / "temporal", *developing])
        stack.enter_context(temporal)
        stack.callback(temporal.terminate)
        owning = [
            "-cCREATE ROLE human42 LOGIN CREATEROLE",
            "-cCREATE DATABASE human42 OWNER human42",
            "-cCREATE DATABASE restored OWNER human42",
        ]
        run([postgres / "psql", "-h", data, "-U", "postgres", *owning])
        yield


@pytest.fixture(scope="module")
def volume(cluster, admin):
    (path := cluster.folder / "volume").mkdir()
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}
    spec = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"]}
    spec |= {"local": {"path": str(path)}}
    spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}}
    made = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "a"}, "spec": spec}
    admin.must("kubectl", "create", "-f", "-", input=json.dumps(made))


@pytest.fixture(scope="module")
def models(cluster):
    with scripted_models(cluster) as provider:
        yield provider


@pytest.fixture(scope="module")
def bucket(cluster, admin, tmp_path_factory):
    with ExitStack() as stack:
        with cluster.inside():
            endpoint = stack.enter_context(minio(tmp_path_factory.mktemp("minio"), NODE))
            (
                made := Bucket(SimpleNamespace(folders=Folders(admin.folder, None)), endpoint)
            ).create()
        admin.give_the_broker(made.secret_file.name)
        yield made


@pytest.fixture(scope="module")
def world(cluster, admin, images, servers, volume, models, bucket, tmp_path_factory):
    # The cluster reaches no hub, so memory matches words alone.
    config = f'temporal_address = "{NODE}:7233"\n{config_for(models)}'
    config += section("snapshots.s3", bucket.settings | {"secret_key_file": "keys/s3.key"})
    (admin.folder / "config.toml").write_text(config)
    done = admin.install()
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Warning" not in done.stderr
    http = client(cluster, f"http://{admin.address_of('api')}")
    world = Installed(http, partial(admin.within, "owner", "human42"))
    world.command("certs", "issue", "gpu", "--duty", "inference")
    carried = tmp_path_factory.mktemp("gpu")
    for name in ("ca.pem", "identity.pem"):
        read = admin.within("owner", "cat", f"/world/secrets/certs/hosts/gpu/{name}")
        (carried / name).write_text(read.stdout)
    with inference_host(cluster, admin.address_of("gate"), carried, models):
        yield world


@pytest.mark.parametrize("sandbox", [True, False])
def test_the_api_server_accepts_every_object_and_every_pod(admin, sandbox):
    def apply(items, *options):
        applying = ["kubectl", "apply", "--server-side", "--validate=strict", *options]
        return admin.run(*applying, "-f", "-", input=yaml.safe_dump_all(items)).stderr

    def pod_of(item):
        named = {key: item["metadata"][key] for key in ("name", "namespace")}
        return item["spec"]["template"] | {"apiVersion": "v1", "kind": "Pod", "metadata": named}

    admin.customise(components=["../human42/deploy/kubernetes/sandbox"] * sandbox)
    items = list(yaml.safe_load_all(admin.must("kubectl", "kustomize", admin.folder)))
    admin.customise()
    assert apply(item for item in items if item["kind"] == "Namespace") == ""
    for name in ("human42", "human42-runner"):
        eventually(lambda n=name: admin.get("-n", n, "serviceaccounts")["items"])
    pods = {i["metadata"]["name"]: pod_of(i) for i in items if i["kind"] in ("Deployment", "Job")}
    assert apply([*items, *pods.values()], "--dry-run=server") == ""
    for pod in pods.values():
        containers = [*pod["spec"]["containers"], *pod["spec"].get("initContainers", ())]
        assert all("memory" in each["resources"]["limits"] for each in containers)
        pod["spec"]["securityContext"]["runAsNonRoot"] = False
    said = apply(pods.values(), "--dry-run=server")
    refused = re.findall(r'"(\w+)" is forbidden: violates PodSecurity "restricted', said)
    assert pods.keys() - refused == ({"runner"} if sandbox else set())


def test_a_thought_reaches_its_verdict_and_the_relay_shows_it(world, admin, cluster):
    assert world.graduates("Plant a park")
    with client(cluster, f"http://{admin.address_of('relay')}") as relay:
        eventually(lambda: "Plant a park" in relay.get("/v1/snapshot").text, every=1)
    assert world.checks()["runner"] == "ok"


def test_each_pod_has_its_own_secrets_and_no_others(world, admin):
    def secrets_of(process):
        finding = ["find", "/world/secrets", "/world/keys", "-type", "f", "-perm", "600"]
        return {path.split("/")[3] for path in admin.within(process, *finding).stdout.split()}

    assert {each: secrets_of(each) for each in (*ON_THE_VOLUME, "runner", "relay")} == {
        "engine": {"engine"},
        "broker": {"broker", "openrouter.key", "s3.key"},
        "api": {"api"},
        "gate": {"gate", "certs"},
        "owner": {"api", "certs"},
        "runner": set(),
        "relay": set(),
    }
    saving = "human42", "snapshot", "--save-key", "-"
    assert "the broker's secrets" in admin.within("owner", *saving).stderr
    (admin.folder / "snapshots.key").write_text(admin.within("broker", *saving).stdout)
    assert "in S3" in admin.within("broker", "human42", "snapshot").stdout
    assert admin.within("broker", "ls", "/world/snapshots").stdout
    assert not admin.within("api", "ls", "/world/snapshots").stdout


def test_installing_again_keeps_the_world_and_renews_the_certificates(world, admin):
    earlier = world.send("Remember this")
    done = admin.install()
    assert done.returncode == 0, done.stdout + done.stderr
    assert world.ended(earlier, 600)["status"] == "graduated"
    assert world.graduates("Carry on")
    issued = world.command("certs", "list")["certificates"]
    assert [c["state"] for c in issued if c["name"] == "cluster-runner"] == ["revoked", "valid"]
    assert world.command("verify", "--rebuild")["rebuilt"]


def test_a_world_is_restored_from_s3_onto_an_empty_volume(world, admin, cluster, bucket):
    thought = world.ended(world.send("Outlive the cluster"), 600)
    assert "in S3" in admin.within("broker", "human42", "snapshot").stdout
    assert "never overwritten" in admin.install(bucket.address).stderr

    removing = "delete", "deployments,jobs", "--all", "--cascade=foreground"
    admin.must("kubectl", "-n", "human42", *removing)
    for part in (cluster.folder / "volume").iterdir():
        shutil.rmtree(part)
    (admin.folder / "database.url").write_text(f"postgresql://human42@{NODE}:5432/restored")
    config = admin.folder / "config.toml"
    config.write_text(f'temporal_namespace = "restored"\n{config.read_text()}')
    admin.give_the_broker("snapshots.key")
    done = admin.install(bucket.address)
    assert done.returncode == 0, done.stdout + done.stderr
    eventually(lambda: world.thought(thought["id"])["votes"] == thought["votes"], 600, every=1)
    assert world.command("verify", "--rebuild")["rebuilt"]
    assert "in S3" in admin.within("broker", "human42", "snapshot").stdout
