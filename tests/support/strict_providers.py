"""Stand-ins for the most used providers. Each refuses what its documentation says it refuses."""

import json
import re

from tests.support.catalogues import OPENROUTER, serve_openrouter
from tests.support.provider import Call, Provider, Raw, completion, usual_reply

KEY = "not-a-real-key-0123456789"
_EVERYWHERE = {"model", "messages", "temperature", "max_tokens", "response_format", "stop"}
_PURPOSE_OF_FIELD = {
    "class": "moderation",
    "kind": "assessment",
    "form": "form",
    "move": "remark",
    "option": "option",
    "why": "advice",
    "against": "challenge",
    "winner": "picture",
    "speaker": "picture",
}


def error(status, message, **more):
    return Raw({"error": {"message": message, **more}}, status)


def schemas_in(schema):
    if isinstance(schema, dict):
        yield schema
        for inner in (*schema.get("properties", {}).values(), schema.get("items")):
            yield from schemas_in(inner)


def refusal_of_parts(messages):
    """Every one of them takes a picture only from the user, as an object with a data URL."""
    for message in (each for each in messages if not isinstance(each["content"], str)):
        for part in message["content"]:
            match part:
                case {"type": "text", "text": str()}:
                    pass
                case {"type": "image_url", "image_url": {"url": str(url)}} if message[
                    "role"
                ] == "user" and url.startswith("data:image/png;base64,iVBOR"):
                    pass
                case _:
                    return error(400, "Invalid content part.")
    return None


class Strict(Provider):
    listed = ()
    needs_key = True

    def __init__(self):
        super().__init__()
        self.refused = []
        self.pages["/models"] = error(404, "Not Found")
        self.pages["/v1/models"] = {"object": "list", "data": list(self.listed)}

    def answer(self, call):
        if self.needs_key and call.headers["Authorization"] != f"Bearer {KEY}":
            return error(401, "Incorrect API key provided.")
        if refusal := refusal_of_parts(call.body["messages"]) or self.refusal(call.body):
            self.refused.append(refusal.body)
            return refusal
        return self.reply(call)

    def reply(self, call):
        return super().answer(call)

    def schema_of(self, body):
        return list(
            schemas_in(body.get("response_format", {}).get("json_schema", {}).get("schema"))
        )


class OpenAI(Strict):
    """One of its reasoning models."""

    listed = ({"id": "gpt-5.4-mini"}, {"id": "text-embedding-3-small"})

    def refusal(self, body):
        known = _EVERYWHERE | {"max_completion_tokens", "reasoning_effort", "seed", "store"}
        if unknown := sorted(body.keys() - known):
            return error(400, f"Unknown parameter: '{unknown[0]}'.", code="unknown_parameter")
        if "max_tokens" in body:
            said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
            return error(400, said, param="max_tokens", code="unsupported_parameter")
        if body.get("temperature", 1) != 1 and body.get("reasoning_effort") != "none":
            return error(400, "Unsupported value: 'temperature'.", code="unsupported_value")
        for each in (each for each in self.schema_of(body) if each.get("type") == "object"):
            is_open = each.get("additionalProperties") is not False
            if is_open or set(each.get("required", ())) != set(each["properties"]):
                return error(400, "Invalid schema: every field is required, and no others.")
        return None


class _Described(Call):
    @property
    def purpose(self):
        """From the reply that the prompt describes, which is all that the model is shown."""
        fields = re.findall(r'"(\w+)":', self.prompt.rpartition("Reply with JSON")[2])
        if fields[0] == "rationale":
            return "scores" if "scores" in fields else "vote"
        return _PURPOSE_OF_FIELD[fields[0]]


class Anthropic(Strict):
    """Its compatible route ignores `response_format`, and the model fences its JSON."""

    def __init__(self):
        super().__init__()
        self.pages["/v1/models?limit=1000"] = {"data": [{"id": "claude-haiku-4-5-20251001"}]}

    def refusal(self, body):
        if all(message["role"] == "system" for message in body["messages"]):
            return error(400, "messages: at least one message is required")
        return None

    def reply(self, call):
        self.calls.append(call := _Described(call.body, call.headers))
        return completion(f"```json\n{json.dumps(usual_reply(call), indent=2)}\n```")


class Gemini(Strict):
    listed = ({"id": "models/gemini-3.1-flash-lite"}, {"id": "models/gemini-embedding-001"})

    def refusal(self, body):
        said = None
        if unknown := sorted(body.keys() - _EVERYWHERE - {"reasoning_effort"}):
            said = f'Invalid JSON payload received. Unknown name "{unknown[0]}": Cannot find field.'
        elif body.get("reasoning_effort") == "none":
            said = "Thinking cannot be turned off for this model."
        return said and Raw([{"error": {"code": 400, "message": said}}], 400)


class OpenRouter(Strict):
    def __init__(self):
        super().__init__()
        serve_openrouter(self)

    def refusal(self, body):
        (model,) = (each for each in OPENROUTER if each["id"] == body["model"])
        routing = body["provider"]
        sent = body.keys() - {"model", "messages", "provider", "reasoning"}
        if routing.get("require_parameters") and sent - set(model["supported_parameters"]):
            return error(404, "No endpoints found that can handle the requested parameters.")
        if routing.get("zdr") and routing["only"] != ["maker/fp8"]:
            return error(404, "No endpoints found matching your data policy (Zero data retention).")
        if model.get("reasoning") and body.get("reasoning") == {"effort": "none"}:
            return error(400, "Reasoning is mandatory for this endpoint.")
        bounded = any(
            each.keys() & {"minimum", "maximum", "maxItems"} for each in self.schema_of(body)
        )
        if bounded and "claude" in model["id"]:
            return error(400, "For 'integer' type, properties maximum, minimum are not supported")
        return None


class Vllm(Strict):
    listed = ({"id": "Qwen/Qwen3-8B", "owned_by": "vllm", "max_model_len": 8192},)
    needs_key = False

    def refusal(self, body):
        tokens = sum(len(message["content"]) for message in body["messages"]) // 3
        if tokens + body["max_tokens"] > 8192:
            return error(400, "This model's maximum context length is 8192 tokens.")
        if body.get("top_logprobs", 0) > 20:
            return error(400, "Requested sample logprobs are greater than the 20 allowed.")
        if body.get("continue_final_message") and body.get("add_generation_prompt", True):
            return error(
                400, "Cannot set both `continue_final_message` and `add_generation_prompt`"
            )
        return None

    def reply(self, call):
        begun = call.body["messages"][-1]["role"] == "assistant"
        # Otherwise it closes that turn, and opens another with whatever word it likes.
        if begun and not call.body.get("continue_final_message"):
            return completion("Sure")
        return super().reply(call)
