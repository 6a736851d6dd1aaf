"""A machine with Docker's own engine, and a stand-in for each image that would be pulled."""

import json
import re
import shutil
from contextlib import contextmanager

import yaml

from human42.stack.programs import POSTGRES, TEMPORAL
from tests.support.compose import CHECKOUT, fetched
from tests.support.debian import debian, index_variables
from tests.support.machine import machine
from tests.support.world import eventually

# Debian 12's own engine is too old for these health checks, and has no buildx.
_DOCKER = ("trixie", "docker.io", "docker-buildx", "docker-cli", "docker-compose", "iptables")
_PYTHON = ("bookworm", "busybox", "python-is-python3", "python3-venv")
# By service: the programs that its stand-in has, its account, and its entry point.
_STAND_INS = {
    "postgres": (
        POSTGRES,
        "postgres",
        """
        export PGDATA=/var/lib/postgresql/data
        if [ ! -e $PGDATA ]; then
          echo "$POSTGRES_PASSWORD" >/tmp/password
          initdb -U postgres --pwfile=/tmp/password --auth-host=scram-sha-256 -E UTF8
          echo "host all all all scram-sha-256" >>$PGDATA/pg_hba.conf
          pg_ctl start -t 600 -o --listen_addresses=
          psql -v ON_ERROR_STOP=1 -d postgres -f /docker-entrypoint-initdb.d/*.sql
          pg_ctl stop -t 600
        fi
        exec "$@" '--listen_addresses=*'
        """,
    ),
    "temporal": (
        TEMPORAL,
        "temporal",
        """
        exec temporal server start-dev --headless --ip "$BIND_ON_IP" --log-level "$LOG_LEVEL" \\
          --db-filename /var/lib/temporal/state.db
        """,
    ),
    # The development server needs no schema.
    "temporal-schema": (None, "temporal", "exit 1"),
    "temporal-ui": (
        None,
        "temporal",
        """
        mkdir -p "/tmp$TEMPORAL_UI_PUBLIC_PATH" && touch "/tmp$TEMPORAL_UI_PUBLIC_PATH/healthz"
        exec busybox httpd -f -p 8080 -h /tmp
        """,
    ),
}
# As `nc -z HOST PORT`. Alpine's BusyBox, which Temporal's image has, knows -z, and Debian's not.
_NC = '#!/bin/sh\nexec busybox nc "$2" "$3" -e true\n'
_DOCKERFILE = """
FROM {python}
RUN useradd --uid 1000 {user} && install -d -o {user} /var/lib/postgresql /var/lib/temporal \\
    && ln -s /bin/busybox /usr/local/bin/wget \\
    && ln -s /bin/true /usr/local/bin/temporal-sql-tool
{programs}
COPY --chmod=755 nc /usr/local/bin/
COPY entrypoint /
STOPSIGNAL SIGINT
ENTRYPOINT ["/bin/sh", "-e", "/entrypoint"]
"""


@contextmanager
def docker_host(folder, storage):
    system, python = debian(*_DOCKER), debian(*_PYTHON)
    prefixes = [fetched(each).parent for each in (POSTGRES, TEMPORAL)]
    mounts = [(storage, "/var/lib/docker"), (python, "/mnt/python")]
    mounts += [(each, str(each)) for each in prefixes]
    with machine(system, folder, ["tini", "--", "dockerd"], mounts) as host:
        eventually(lambda: host.run("docker", "info").returncode == 0, every=1)
        _make_stand_ins(host)
        yield host


def _make_stand_ins(host):
    python = re.search(r"^FROM (\S+)", (CHECKOUT / "deploy/Dockerfile").read_text(), re.M)[1]
    variables = [f"--change=ENV {k}={json.dumps(v)}" for k, v in index_variables().items()]
    importing = 'tar -C /mnt/python -c . | docker import "$@"'
    host.must("sh", "-c", importing, "sh", *variables, "-", python)
    services = yaml.safe_load((CHECKOUT / "docker-compose.yml").read_text())["services"]
    for name, (program, user, entry_point) in _STAND_INS.items():
        (context := host.file("/tmp/stand-in")).mkdir()
        programs, options = "", []
        if program:
            # A conda package works only at the path where it was installed.
            prefix = fetched(program).parent
            programs = f"COPY --from=programs . {prefix}\nENV PATH={prefix}/bin:$PATH"
            options = [f"--build-context=programs={prefix}"]
        (context / "nc").write_text(_NC)
        (context / "entrypoint").write_text(entry_point)
        dockerfile = _DOCKERFILE.format(python=python, user=user, programs=programs)
        (context / "Dockerfile").write_text(dockerfile)
        host.must("docker", "build", *options, "--tag", services[name]["image"], "/tmp/stand-in")
        shutil.rmtree(context)
