"""Stands in for a network plugin that enforces policies. It runs in a CNI chain, as a pod starts.

It cuts the pod off if policies select it and none of them allows any egress. It does not read a
rule's addresses or ports.
"""

import json
import os
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

given = json.load(sys.stdin)


def read(path):
    request = Request(given["server"] + path, headers={"Authorization": f"Bearer {given['token']}"})
    return json.load(urlopen(request, context=ssl.create_default_context(cafile=given["ca"])))


def is_cut_off():
    pod = dict(pair.split("=") for pair in os.environ["CNI_ARGS"].split(";"))
    namespace = f"namespaces/{pod['K8S_POD_NAMESPACE']}"
    labels = read(f"/api/v1/{namespace}/pods/{pod['K8S_POD_NAME']}")["metadata"]["labels"]
    policies = read(f"/apis/networking.k8s.io/v1/{namespace}/networkpolicies")["items"]
    selecting = [
        spec
        for spec in (policy["spec"] for policy in policies)
        if "Egress" in spec["policyTypes"]
        and spec["podSelector"].get("matchLabels", {}).items() <= labels.items()
    ]
    return selecting and not any(spec.get("egress") for spec in selecting)


if os.environ["CNI_COMMAND"] == "ADD":
    mode = Path(given["mode_file"]).read_text()
    if mode != "ignore" and is_cut_off():
        change = {
            # Packets go to a hardware address that nobody has.
            "drop": f"neighbour replace {given['gateway']} lladdr 02:00:00:00:00:01 dev eth0",
            "reject": "route replace prohibit default",
        }[mode]
        inside = "nsenter", f"--net={os.environ['CNI_NETNS']}"
        subprocess.run([*inside, "ip", *change.split()], check=True)
    json.dump(given["prevResult"], sys.stdout)
