"""Container images made of this machine's own programs, so that no test needs a registry."""

import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile

GNU = "localhost/human42/gnu:test"
BUSYBOX = "localhost/human42/busybox:test"
WITHOUT_GIT = "localhost/human42/without-git:test"
_DATA = "/usr/lib/locale/C.utf8", "/usr/share/git-core/templates"
_TOOLS = """
    awk base64 basename bash cat chmod cmp cp cut date dd df dirname du env false find grep head id
    kill ln ls mkdir mkfifo mktemp mv nohup od printf readlink rm rmdir sed seq setsid sh sha256sum
    sleep sort stat tail tar tee test timeout touch tr true truncate uname wc xargs yes
"""


def write_images(folder):
    """Each as an archive that `ctr images import` reads."""
    gnu = {name: shutil.which(name, path=os.defpath) for name in _TOOLS.split()}
    git = {"git": shutil.which("git", path=os.defpath)}
    busybox = dict.fromkeys(gnu, shutil.which("busybox"))
    for number, (name, programs) in enumerate(
        {GNU: gnu | git, BUSYBOX: busybox | git, WITHOUT_GIT: gnu}.items()
    ):
        (folder / f"image-{number}.tar").write_bytes(_image(name, _layer(programs)))


def _layer(programs):
    linked = subprocess.run(["ldd", *set(programs.values())], capture_output=True, text=True)
    libraries = set(re.findall(r"(/\S+) \(0x", linked.stdout))
    files = {f"/usr/bin/{name}": path for name, path in programs.items()}
    files |= {path: path for path in (*sorted(libraries), *_DATA)}
    layer, first_names = io.BytesIO(), {}
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as archive:
        for name, path in [*files.items(), ("/bin/sh", programs["sh"])]:
            entry = tarfile.TarInfo(name.lstrip("/"))
            if first_names.setdefault(path, name) == name:
                archive.add(path, entry.name)
            else:
                entry.type, entry.linkname = tarfile.SYMTYPE, first_names[path]
                archive.addfile(entry)
    return layer.getvalue()


def _image(name, layer):
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        # With this entry point, it also serves as a pod's pause container.
        "config": {"Env": ["PATH=/usr/bin:/bin"], "Entrypoint": ["sleep", "86400"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    parts = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    image = io.BytesIO()
    with tarfile.open(fileobj=image, mode="w") as archive:
        for path, content in parts.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return image.getvalue()
