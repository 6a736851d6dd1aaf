"""Stands in for a model's server. It marks all that it says, and keeps its own bills."""

import asyncio
import json
import re
from collections import defaultdict

import numpy as np

from substrate.encoder.embedder import DIMENSIONS
from substrate.llm.failures import NoAnswer
from tests.simulation.processes import ATTEMPT, Attempt
from tests.simulation.scheduler import LIFE
from tests.support.provider import Call, completion, number_from, usual_reply

# Each thought and each question has a word of its own, and so has each vote.
WORD = re.compile(r"word\d{4}x")
SEAL = re.compile(r"seal\d{4}x")
PAID_MODEL = "paid"
INPUT_MICROS, OUTPUT_MICROS = 1, 100
_SPEECH = ("text", "rationale", "why", "against")
_TOPICS = 3
_TROUBLES = ("busy", "timeout", "not JSON", "no usage")


class Provider:
    def __init__(self, scheduler, chance, faults, fail):
        self._scheduler, self._chance, self._faults, self._fail = scheduler, chance, faults, fail
        # By the key of the act, where it has one.
        self.bills = defaultdict(list)
        # By the word of a vote, the ballot or the decision that it was given to.
        self.seals = {}
        # The words whose redaction has been asked for.
        self.doomed = set()
        self._prompts = defaultdict(set)

    async def send(self, request, queue):
        def cut():
            raise NoAnswer("unreachable", maybe_billed=True)

        await self._faults.turn("sends a request to a model", cut)
        reply = self._answer(Call(request, {}), ATTEMPT.get() or Attempt())
        self._faults.after("request", cut)
        await asyncio.sleep(self._chance.choice((0, 0.01, 0.05, 0.4)))
        LIFE.get().require_alive()
        return reply

    async def answers(self):
        return True

    async def close(self):
        pass

    def _answer(self, call, attempt):
        chance = self._chance
        self._scheduler.counts["model calls"] += 1
        words = sorted(set(WORD.findall(call.prompt)))
        self._require_unanswered(call, attempt, words)
        trouble = chance.random() < 30 * self._faults.rate and chance.choice(_TROUBLES)
        if trouble == "busy":
            raise NoAnswer("rate_limited")
        limit = call.body["max_tokens"]
        usage = len(call.prompt) // 4, chance.choice((limit, chance.randint(1, limit)))
        if call.body["model"] == PAID_MODEL:
            self.bills[attempt.key].append(usage[0] * INPUT_MICROS + usage[1] * OUTPUT_MICROS)
        if trouble == "timeout":
            raise NoAnswer("timeout", maybe_billed=True)
        # It repeats every word that it was shown, so that a redaction has to follow them.
        reply = usual_reply(call)
        if call.purpose in ("vote", "scores"):
            words.append(f"seal{len(self.seals):04}x")
            self.seals[words[-1]] = attempt.seal
        reply |= {name: " ".join(["So", *words]) for name in _SPEECH if name in reply}
        reply |= {"stance": chance.randint(-6, 10)} if "stance" in reply else {}
        content = " ".join(words) if trouble == "not JSON" else json.dumps(reply)
        return json.dumps(completion(content, None if trouble == "no usage" else usage).body)

    def _require_unanswered(self, call, attempt, words):
        """A redaction takes a recorded reply away, or changes the prompt that it answered."""
        prompts = self._prompts[attempt.key]
        prompts.add(call.prompt)
        if attempt.answered and len(prompts) == 1 and self.doomed.isdisjoint(words):
            self._fail(AssertionError(f"{attempt.key} was asked again, with a reply on record"))


async def embed(embedder, text):
    """Stands in for the encoder. There are few topics, so most committees recall other thoughts."""
    vector = np.zeros(DIMENSIONS, np.int8)
    vector[number_from(text.unquoted) % _TOPICS] = 127
    return vector


async def embed_personas(embedder, personas):
    return {name: await embed(embedder, text) for name, text in personas.items()}
