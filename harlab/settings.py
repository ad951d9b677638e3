"""Strictly validated settings, for `dataset.yaml`, recipes and checkpoints alike."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from harlab.errors import HarlabError

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 20


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: object) -> Self:
        """Validate `values`; an error names `source` and the key."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
            if first["type"] == "extra_forbidden":
                raise HarlabError(f"{source}: unknown key {key!r}.") from None
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] in ("tuple_type", "list_type"):
                problem = "Input should be a list in square brackets"
            raise HarlabError(
                f"{source}: {key}: {problem} (found {first['input']!r})."
                if key
                else f"{source}: {problem}."
            ) from None

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class _NamesAsText(yaml.SafeLoader):
    """Keeps keys as typed: subject `010` is not 8, and a class called `on` is not True."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            key.tag = "tag:yaml.org,2002:str"
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} is set twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        padded = len(node.value) > 1 and node.value.startswith("0")
        return node.value if padded else super().construct_yaml_int(node)


_NamesAsText.add_constructor("tag:yaml.org,2002:int", _NamesAsText.construct_yaml_int)


def parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH:
                raise HarlabError(f"{source} is nested more than {MAX_YAML_DEPTH} levels deep.")
            if isinstance(event, yaml.AliasEvent):
                raise HarlabError(f"{source}: write *{event.anchor} out; aliases are not read.")
        return yaml.load(text, _NamesAsText)
    except (yaml.YAMLError, ValueError) as error:
        raise HarlabError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HarlabError(f"{path}: no such file.")
    if path.stat().st_size > MAX_YAML_BYTES:
        raise HarlabError(f"{path} is larger than the limit of {MAX_YAML_BYTES:,} bytes.")
    values = parse_yaml(path.read_bytes(), path) or {}
    if not isinstance(values, dict):
        raise HarlabError(f"{path} should hold `key: value` lines.")
    return values
