"""Requests and commands to a world, which may be down but must never be confused."""

from contextlib import suppress

import httpx2

from substrate.settings.folders import OWNER_SECRET


def request(scene, method, path, **options):
    """None if the world cannot be reached."""
    with suppress(httpx2.TransportError):
        answer = scene.world.http.request(method, path, **options)
        if answer.status_code == 500:
            scene.complaints.append(f"{method} {path} gave a 500")
        return answer
    return None


def as_owner(scene):
    return {"Authorization": f"Bearer {scene.world.folders.secret(OWNER_SECRET)}"}


def obey(scene, *command):
    """Returns whether the command worked."""
    done = scene.world.run(*command)
    if "Traceback" in done.stderr or "a fault of its own" in done.stderr:
        scene.complaints.append(f"{command[0]} said: {done.stderr}")
    return done.returncode == 0
