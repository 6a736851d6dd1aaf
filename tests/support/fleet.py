"""A prepared world whose processes a test starts and stops one by one, as a supervisor would."""

import subprocess

from sqlalchemy import make_url

from human42.stack.ports import free_port
from substrate.db.connecting import DIRECT
from substrate.gate.authority import Authority
from substrate.gate.identity import LOCAL_RUNNER
from tests.support.load import small_roster
from tests.support.servers import accepts
from tests.support.world import World, eventually, scripted_config
from workers.liveness import LIVENESS_VARIABLE

_START_SECONDS = 600


class Fleet(World):
    """Each name is a role and a number, as in `engine-2`. The first api has the world's port."""

    def __init__(self, home, provider, temporal, names, **settings):
        small_roster(home)
        super().__init__(home, scripted_config(provider, price="1"), **settings)
        self.names, self.running = names, {}
        apis = [name for name in names if name.startswith("api")]
        self.ports = {name: free_port() for name in apis} | {apis[0]: self.port}
        self.configure(
            temporal_address=temporal.service_client.config.target_host,
            temporal_namespace=f"fleet-{self.port}",
            observatory__port=self.port,
            gate__port=free_port(),
            budget__monthly_usd=100_000,
            daydream__enabled=False,
        )

    def start(self):
        self.command("prepare", seconds=_START_SECONDS)
        try:
            self.start_some(*self.names)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        self.stop_some(*self.running)

    def start_some(self, *names):
        for name in names:
            self._launch(name)
        for name in names:
            self._await(name)

    def stop_some(self, *names):
        """Returns their exit statuses."""
        processes = [self.running.pop(name) for name in names]
        for process in processes:
            process.terminate()
        return {process.wait() for process in processes}

    @property
    def admin_url(self):
        address = make_url(self.environment["HUMAN42_DATABASE_URL"])
        return address.difference_update_query([DIRECT]).render_as_string(hide_password=False)

    def _launch(self, name):
        role = name.partition("-")[0]
        command = {"api": ["serve"], "gate": ["gate"]}.get(role, ["worker", role])
        if role == "runner":
            certificate = Authority(self.folders.certs).folder_of(LOCAL_RUNNER)
            command += ["--gate", self.address.gate_address, "--certificate", certificate]
        self._pulse(name).unlink(missing_ok=True)
        own = {
            "HUMAN42_OBSERVATORY__PORT": str(self.ports.get(name, self.port)),
            "HUMAN42_OBSERVATORY__PUBLIC_URL": self.address.url,
            LIVENESS_VARIABLE: str(self._pulse(name)),
        }
        with self._log(name).open("a") as log:
            self.running[name] = subprocess.Popen(
                [self.program, *command], env=self.environment | own, stdout=log, stderr=log
            )

    def _await(self, name):
        def is_up():
            assert self.running[name].poll() is None, self._log(name).read_text()
            return accepts(self.ports[name]) if name in self.ports else self._pulse(name).exists()

        eventually(is_up, _START_SECONDS, every=0.5)

    def _pulse(self, name):
        return self.folders.run / f"{name}.pulse"

    def _log(self, name):
        return self.folders.logs / f"{name}.log"
