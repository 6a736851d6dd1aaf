"""A stand-in for GitHub on loopback: the API that the mirror uses, over a real bare repository."""

import json
import subprocess
from base64 import b64encode
from contextlib import suppress
from urllib.parse import parse_qsl

from substrate.git.commands import GitFailed, git, git_environment, git_line
from tests.support.intercepting import Interceptor

REPOSITORY = "ada/mind"
TOKEN = "stand-in-token-of-ada"
BASIC = b64encode(f"x-access-token:{TOKEN}".encode()).decode()


class GitHub(Interceptor):
    def __init__(self, folder):
        self.folder, self.bare = folder, folder / f"{REPOSITORY}.git"
        self.bare.mkdir(parents=True)
        git(self.bare, "init", "--quiet", "--bare", "--initial-branch=trunk")
        self.items, self.statuses = [], {}
        super().__init__()

    def tip(self, ref="trunk"):
        with suppress(GitFailed):
            return git_line(self.bare, "rev-parse", "--verify", ref)

    def holds(self, commit):
        return bool(self.tip(f"{commit}^0")) and not git(self.bare, "rev-list", commit, "^trunk")

    def add(self, user="ada", **fields):
        self.items.append({"number": len(self.items) + 1, "state": "open", "user": user} | fields)
        return self.items[-1]

    def serve(self, method, path, query, headers, body):
        if path.startswith(f"/{REPOSITORY}.git/"):
            if headers["Authorization"] != f"Basic {BASIC}":
                return 401, {}
            return self._git(method, path, query, headers, body)
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": f"Bad credentials: {headers['Authorization']}"}
        given = json.loads(body) if body else dict(parse_qsl(query))
        return self._api(method, path.removeprefix(f"/repos/{REPOSITORY}").split("/")[1:], given)

    def _api(self, method, parts, given):
        match method, *parts:
            case ("GET",):
                return 200, {"default_branch": "trunk"}
            case "GET", "user":
                return 200, {"login": "ada"}
            case "GET", "pulls":
                wanted = given.get("state", "open")
                return 200, [
                    each
                    for each in self.items
                    if f"ada:{each.get('head')}" == given["head"]
                    and wanted in ("all", each["state"])
                ]
            case "GET", "issues":
                size, page = int(given["per_page"]), int(given["page"])
                theirs = [i for i in self.items if given.get("creator", i["user"]) == i["user"]]
                return 200, theirs[::-1][size * (page - 1) : size * page]
            case "POST", "pulls":
                return self._open_pull(given)
            case "POST", "issues":
                return 201, self.add(**given)
            case "GET", "pulls", number:
                return 200, self.items[int(number) - 1]
            case "PATCH", "pulls" | "issues", number:
                self.items[int(number) - 1] |= given
                return 200, self.items[int(number) - 1]
            case "POST", "statuses", commit if self.tip(f"{commit}^0"):
                self.statuses.setdefault(commit, {})[given["context"]] = given["state"]
                return 201, given
            case "PUT", "pulls", number, "merge":
                return self._merge_pull(self.items[int(number) - 1], given)
            case "POST", "merges":
                return self.merge(given["head"], given["commit_message"])
            case "DELETE", "git", *ref:
                if not self.tip("/".join(ref)):
                    return 422, {"message": "Reference does not exist"}
                git(self.bare, "update-ref", "-d", "/".join(ref))
                return 204, b""
        return 404, {"message": "Not Found"}

    def _open_pull(self, given):
        head = given["head"]
        if any(each.get("head") == head and each["state"] == "open" for each in self.items):
            return 422, {"errors": [{"message": f"A pull request already exists for ada:{head}."}]}
        if self.holds(self.tip(head)):
            return 422, {"errors": [{"message": f"No commits between trunk and {head}"}]}
        return 201, self.add(**given)

    def _merge_pull(self, pull, given):
        head = self.tip(pull["head"])
        if given.get("sha", head) != head:
            return 409, {"message": "Head branch was modified."}
        if pull["state"] != "open" or self.merge(head, given["commit_title"])[0] != 201:
            return 405, {"message": "Pull Request is not mergeable"}
        pull["merged_by"] = given["merge_method"]
        return 200, {"merged": True, "sha": self.tip()}

    def merge(self, commit, message):
        if self.holds(commit):
            return 204, b""
        try:
            tree = git_line(self.bare, "merge-tree", "--write-tree", "trunk", commit)
        except GitFailed:
            return 409, {"message": "Merge conflict"}
        made = git_line(self.bare, "commit-tree", tree, "-p", "trunk", "-p", commit, "-m", message)
        git(self.bare, "update-ref", "refs/heads/trunk", made)
        self._notice_merges()
        return 201, {"sha": made}

    def _notice_merges(self):
        for each in self.items:
            if each["state"] == "open" and "head" in each and self.holds(self.tip(each["head"])):
                each |= {"state": "closed", "merged": True}

    def _git(self, method, path, query, headers, body):
        variables = git_environment(
            GIT_PROJECT_ROOT=str(self.folder),
            GIT_HTTP_EXPORT_ALL="1",
            REMOTE_USER="ada",
            REQUEST_METHOD=method,
            PATH_INFO=path,
            QUERY_STRING=query,
            CONTENT_TYPE=headers.get("Content-Type", ""),
        )
        ran = subprocess.run(
            ["git", "http-backend"], env=variables, input=body, capture_output=True, check=True
        )
        head, _, content = ran.stdout.partition(b"\r\n\r\n")
        if method == "POST":
            self._notice_merges()
        return 200, content, dict(line.split(": ", 1) for line in head.decode().splitlines())
