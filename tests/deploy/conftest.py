import shutil

import pytest

from tests.support.docker_host import docker_host


@pytest.fixture(scope="session")
def docker(tmp_path_factory):
    storage = tmp_path_factory.mktemp("docker-storage")
    try:
        with docker_host(tmp_path_factory.mktemp("docker"), storage) as host:
            yield host
    finally:
        shutil.rmtree(storage)
