"""The supported surface as sets of lines, so that a release can be compared with a later one."""

import inspect
import re

import typer.main

import human42
from contract.events import PAYLOAD_TYPES
from human42.cli.app import app
from substrate.settings.schema import Settings


def names():
    """Every command, flag, setting, export and argument that a program may rely on."""
    schema = Settings.model_json_schema(by_alias=False)
    settings = (f"setting {path}" for path, _ in _fields(schema, schema, ""))
    return {*_commands(typer.main.get_command(app), "human42"), *settings, *_exports()}


def documented(listed, checkout):
    """Those names that the manual shows: a setting in its reference, and the rest anywhere."""
    pages = [checkout / "README.md", *(checkout / "docs").glob("*.md")]

    def words_in(text):
        """The manual may write `too_close` as `tooClose`."""
        return re.findall(r"-*[a-z][a-z0-9-]*", text.lower().replace("_", ""))

    shown = set(words_in(" ".join(page.read_text() for page in pages)))

    def is_shown(name):
        kind, *parts = words_in(name)
        return kind == "setting" or shown >= set(parts) - {"init"}

    return set(filter(is_shown, listed))


def offers(openapi):
    """What the routes take and give, of which types and values. None of it may go."""
    lines = list(_routes(openapi))
    always = {f"{line} always" for line, needed in lines if needed and " gives " in line}
    return {line for line, _ in lines} | always


def demands(openapi):
    """What a caller must send. Nothing may join it on an old route."""
    return {line for line, needed in _routes(openapi) if needed and " gives " not in line}


def payloads():
    """By event type and version, each field and value, and whether a stored one must have it."""
    schemas = {
        f"{name} {kind.schema_version}": kind.model_json_schema()
        for name, kind in PAYLOAD_TYPES.items()
    }
    return {name: dict(_fields(schema, schema, "")) for name, schema in schemas.items()}


def _commands(command, path):
    yield path
    for parameter in command.params:
        yield from (
            f"{path} {spelling}" for spelling in (*parameter.opts, *parameter.secondary_opts)
        )
    for name, each in getattr(command, "commands", {}).items():
        yield from _commands(each, f"{path} {name}")


def _exports():
    for name in human42.__all__:
        exported = getattr(human42, name)
        yield f"export {name}"
        yield from (f"export {name}.{field}" for field in getattr(exported, "model_fields", ()))
        for method, function in vars(exported).items():
            if inspect.isfunction(function) and (method == "__init__" or method[0] != "_"):
                arguments = inspect.signature(function).parameters
                yield from (f"export {name}.{method}({argument})" for argument in arguments)


def _routes(openapi):
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            yield route, False
            for each in operation.get("parameters", ()):
                yield f"{route} takes {each['in']} {each['name']}", each["required"]
                yield from _fields(openapi, each["schema"], f"{route} takes {each['name']} ")
            bodies = {f"gives {status}": body for status, body in operation["responses"].items()}
            for part, body in (bodies | {"takes body": operation.get("requestBody", {})}).items():
                for content in body.get("content", {}).values():
                    yield from _fields(openapi, content.get("schema", {}), f"{route} {part} ")


def _fields(document, schema, prefix):
    if "$ref" in schema:
        reference, schema = schema["$ref"], document
        for part in reference.split("/")[1:]:
            schema = schema[part]
    if "type" in schema:
        yield f"{prefix}<{schema['type']}>", False
    for value in schema.get("enum", ()):
        yield f"{prefix}={value}", False
    inner = (schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ()))
    for each in inner:
        if isinstance(each, dict):
            yield from _fields(document, each, prefix)
    for name, each in schema.get("properties", {}).items():
        yield prefix + name, name in schema.get("required", ())
        yield from _fields(document, each, f"{prefix}{name}.")
