"""Scripts the models for a change that is about the observatory."""

from tests.support.provider import usual_reply

COMPLAINT = "I cannot tell who is winning"


def as_display(call):
    return usual_reply(call) | {"kind": "display"}


def stages(*paths, read=()):
    listed = [{"goal": "Make it plainer.", "path": path, "read": list(read)} for path in paths]
    return {"stages": listed, "note": ""}


def replacing(*pairs):
    replacements = [{"old": old, "new": new} for old, new in pairs]
    return {"how": "replace", "replacements": replacements, "text": ""}


def writing(text):
    return {"how": "write", "replacements": [], "text": text}


def appending(text):
    return writing(text) | {"how": "append"}


async def complained(mind, provider, words=COMPLAINT):
    """A thought from the ordinary box, which the assessor recognises and a committee graduates."""
    provider.script("assessment", as_display, words)
    thought = await mind.room.take_in(words)
    await mind.room.run_tick()
    return thought
