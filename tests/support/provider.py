"""A scripted OpenAI-compatible server, which stands in for a model provider."""

import base64
import hashlib
import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import ThreadingHTTPServer

from contract.features import FEATURES
from substrate.llm.pictures import pictures_in, words_of
from tests.support.threaded_servers import QuietHandler, Served

_THOUGHT = re.compile(r'^(?:Thought|The [a-z \']+): (".*")$', re.MULTILINE)


@dataclass
class Call:
    body: dict
    headers: object

    @property
    def purpose(self):
        if "response_format" not in self.body:
            return "odds" if self.body.get("logprobs") else "prose"
        return self.body["response_format"]["json_schema"]["name"]

    @property
    def prompt(self):
        return "\n".join(map(words_of, self.body["messages"]))

    @property
    def pictures(self):
        urls = (part["image_url"]["url"] for part in pictures_in(self.body["messages"]))
        return [base64.b64decode(url.partition(",")[2], validate=True) for url in urls]

    @property
    def thought(self):
        found = _THOUGHT.search(self.prompt)
        return found and json.loads(found[1])

    @property
    def agent(self):
        found = re.search(r"^You are ([a-z0-9-]+),", self.prompt)
        return found and found[1]


@dataclass
class Raw:
    """A reply sent exactly as given."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, usage=(100, 20), **choice):
    body = {"choices": [{"message": {"content": content}, "finish_reason": "stop"} | choice]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    return Raw(body)


def odds(**logprobs):
    listed = [{"token": f" {word}", "logprob": logprob} for word, logprob in logprobs.items()]
    return completion("", logprobs={"content": [{"top_logprobs": listed}]})


def number_from(*words):
    return int.from_bytes(hashlib.sha256(repr(words).encode()).digest()[:4])


def vote(stance, rationale="It suits what I value."):
    return {"rationale": rationale, "stance": stance, "forecast": 0}


def own_vote(call, rationale="It suits what I value."):
    """Mostly for it, and with a forecast of its own, so that standing moves."""
    stance, forecast = (number_from(call.thought, call.agent, each) for each in range(2))
    return vote(stance % 13 - 2, rationale) | {"forecast": forecast % 21 - 10}


def scores(call, score_of):
    """A voter that judges an option by its words alone."""
    options = re.findall(r'^Option (\w): (".*")$', call.prompt, re.MULTILINE)
    scored = {letter: score_of(json.loads(option)) for letter, option in options}
    return {"rationale": f"So scores {call.agent}.", "scores": scored}


def usual_reply(call):
    match call.purpose:
        case "moderation":
            return {"class": "none"}
        case "assessment":
            return {
                "kind": "question" if call.thought.endswith("?") else "proposal",
                "features": {name: number_from(call.thought, name) % 1001 for name in FEATURES},
            }
        case "remark":
            return {"move": "statement", "to": "everyone", "text": f"So says {call.agent}."}
        case "option":
            return {"option": f"Ask {call.agent[0]}"}
        case "scores":
            return scores(call, lambda option: number_from(option) % 21 - 10)
        case "tool":
            return {"tool": "none", "arguments": "{}"}
        case "form":
            return {"form": "open", "options": []}
        case "advice":
            return {"why": f"So advises {call.agent}.", "risks": "Few.", "change": "New facts."}
        case "challenge":
            return {"against": f"So objects {call.agent}."}
        case "scorecard":
            return {"signal": "disagreement", "direction": "up", "ticks": 1}
        case "review":
            return {"reason": "No critical failures.", "verdict": "approve"}
        case "picture":
            return dict.fromkeys(re.findall(r"^(\w+): .* One of: ", call.prompt, re.M), "unclear")
        case "daydream":
            return {"text": f"Think about {call.prompt.partition('to do with ')[2].split()[0]}"}
    return vote(6)


def in_turn(*replies):
    """A script that gives each reply once, and the last for ever."""
    left = list(replies)
    return lambda call: left.pop(0) if len(left) > 1 else left[0]


def echoing(name):
    """A script for remarks and votes that repeats the name wherever it has read it."""

    def reply(call):
        said = f"Think of {name}." if name in call.prompt else "Think of others."
        return vote(6, said) if call.purpose == "vote" else usual_reply(call) | {"text": said}

    return reply


class Gate:
    """Lets the first few calls through, and holds the rest until it is opened."""

    def __init__(self, passing, reply=usual_reply):
        self._free = threading.Semaphore(passing)
        self._reply = reply
        self._opened = threading.Event()
        self.holding = threading.Event()

    def __call__(self, call):
        if not self._free.acquire(blocking=False):
            self.holding.set()
            self._opened.wait(240)
        return self._reply(call)

    def open(self):
        self._opened.set()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class Provider:
    def __init__(self):
        self.calls = []
        # By path: a body to GET, or a function from a posted body to one.
        self.pages = {}
        self._scripts = {}
        self.port = 0
        self.start()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def script(self, purpose, reply, thought=None):
        """`reply` is a JSON object, a Raw, or a function from the call to either."""
        self._scripts[purpose, thought] = reply

    def calls_about(self, thought, purpose):
        return [c for c in self.calls if c.purpose == purpose and c.thought == thought]

    def start(self):
        provider = self

        class Handler(QuietHandler):
            def do_GET(self):
                self._send(provider.pages.get(self.path, {"object": "list", "data": []}))

            def do_POST(self):
                body = json.loads(self.read_body())
                if page := provider.pages.get(self.path):
                    return self._send(page(body))
                self._send(provider.answer(Call(body, self.headers)))

            def _send(self, reply):
                raw = reply if isinstance(reply, Raw) else Raw(reply)
                content = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
                headers = {"Content-Type": "application/json"} | raw.headers
                with suppress(ConnectionError):
                    self.reply(raw.status, content, headers)

        self._served = Served(_Server(("127.0.0.1", self.port), Handler))
        self.port = self._served.port

    def stop(self):
        self._served.stop()

    def answer(self, call):
        self.calls.append(call)
        general = self._scripts.get((call.purpose, None), usual_reply)
        reply = self._scripts.get((call.purpose, call.thought), general)
        reply = reply(call) if callable(reply) else reply
        return reply if isinstance(reply, Raw) else completion(json.dumps(reply))
