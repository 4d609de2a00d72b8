"""Putting a site file together, and writing it as TOML."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from string import digits
from typing import Any

import tomlkit
from pydantic import ValidationError

from swhen.jobs.errors import SwhenError
from swhen.jobs.hosts import fold_hosts
from swhen.jobs.validation import explain_faults
from swhen.jobs.wording import printable
from swhen.sites.site_file import SiteFile

Group = tuple[Sequence[str], Mapping[str, object]]
"""The names of like nodes, and their other keys in `[[nodes]]`."""
_COMMANDS = "slurm", "sacctmgr", "scontrol", "unmodelled"
_LONGEST_PREFIX = 40


def stem_of(name: str) -> str:
    return "".join(letter for letter in name if letter not in digits)


def site_file_of(groups: Iterable[Group], **others: object) -> SiteFile:
    """A group has a `count`, which is the easier to change, wherever that gives its names."""
    last, nodes = Counter[str](), []
    for names, fields in groups:
        prefix = names[0].rstrip(digits)
        counted = [f"{prefix}{last[prefix] + n + 1}" for n in range(len(names))]
        is_plain = prefix.isascii() and prefix.isalpha() and len(prefix) <= _LONGEST_PREFIX
        if is_plain and list(names) == counted:
            last[prefix] += len(names)
            nodes.append({"prefix": prefix, "count": len(names), **fields})
        else:
            nodes.append({"names": fold_hosts(names), **fields})
    try:
        return SiteFile.model_validate({"nodes": nodes, **others})
    except ValidationError as error:
        raise SwhenError(f"a site file cannot hold this site: {explain_faults(error)}") from error


def as_toml(file: SiteFile, notes: Iterable[str] = ()) -> str:
    """Without what is the default, but for the number of nodes in a group."""
    document, values = tomlkit.document(), file.model_dump(exclude_defaults=True)
    for note in notes:
        document.add(tomlkit.comment(printable(note)))
    if len(document.body):
        document.add(tomlkit.nl())
    nodes, partitions = values.pop("nodes"), values.pop("partitions")
    for key in sorted(values, key=lambda key: key in _COMMANDS):
        document[key] = _inline(values[key])
        if key in _COMMANDS:
            document[key].multiline(True)
    document["nodes"] = [
        ({} if group.names else {"prefix": group.prefix, "count": group.count})
        | {key: _inline(value) for key, value in fields.items()}
        for group, fields in zip(file.nodes, nodes, strict=True)
    ]
    document["partitions"] = partitions
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table
