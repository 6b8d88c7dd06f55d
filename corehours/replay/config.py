"""Users' limits and policies' own settings, from a file in the syntax of cleo.conf."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from corehours.core.errors import ConfigError, InputError
from corehours.core.notations.word_lists import words
from corehours.readers.text import read_text
from corehours.replay.clock import Recurrence, Window

# These are Cleo's own defaults.
_DEFAULTS = {
    **dict.fromkeys(("default_time", "max_time"), "360000"),
    **dict.fromkeys(("priority", "def_priority", "max_ext_sched_err"), "10"),
    **dict.fromkeys(("max_sum_np", "max_cpuh", "max_run", "max_tasks", "occupy_full_node"), "0"),
    "min_np": "1",
    "def_queue": "main",
    "pe_select": "random",
}
_NUMERIC = {*_DEFAULTS, "scheduler_timeout"} - {"def_queue", "pe_select"}
_KEY_FORMS = {
    "server": "name",
    "groups": "group",
    "clusters": "queue.name",
    "users": "user.name",
    "profiles": "profile.name",
    "clusterusers": "queue.user.name",
    "mod": "module.queue.user.name",
}
_WINDOW = re.compile(r"(?:(\S+):\s*)?(\d+)\s+(\d+)\s+(\d+)\s+(.+?)\s+-\s+(\d+:\d+\s+\d+(?:\s+\d+\b)?)(.*)")


def text_of(path: Path) -> str:
    """Reads a hand-written file, whatever its encoding."""
    try:
        return read_text(path)
    except InputError as error:
        raise ConfigError(str(error.in_file(str(path)))) from None


@dataclass
class Config:
    # The keys are the section followed by the dotted parts of the setting's name.
    values: dict[tuple[str, ...], str] = field(default_factory=dict)
    queue: str = "main"
    processors: tuple[str, ...] = ()
    windows: tuple[Window, ...] = ()
    windows_file: Path | None = None
    _known: dict[tuple[str, str, str], str | None] = field(default_factory=dict)

    def get(self, name: str, user: str = "", profile: str = "") -> str | None:
        """Looks a setting up for the profile, the user in this queue, the user, the queue and the server."""
        if (name, user, profile) not in self._known:
            groups = {key[1]: words(members) for key, members in self.values.items() if key[0] == "groups"}
            names = [user, *(f"+{group}" for group, members in groups.items() if user in members)]
            places = [
                ("profiles", profile),
                *(("clusterusers", self.queue, who) for who in names),
                *(("users", who) for who in names),
                ("clusters", self.queue),
                ("server",),
            ]
            found = (self.values[key] for place in places if (key := (*place, name)) in self.values)
            self._known[name, user, profile] = next(found, _DEFAULTS.get(name))
        return self._known[name, user, profile]

    def number(self, name: str, user: str = "") -> float:
        return float(self.get(name, user) or 0)

    def module_setting(self, module: str, name: str, user: str = "") -> str | None:
        """Looks a setting up in [mod]. An entry for the queue takes precedence over one for the user."""
        # Cleo itself knows my-module.pl as my_module_pl.
        titles = [re.sub(r"\W", "_", title) for title in (module, re.sub(r"\.p[lmy]$", "", module))]
        keys = (
            ("mod", t, queue, who, name) for queue in (self.queue, "*") for who in (user, "*") for t in titles
        )
        return next((self.values[key] for key in keys if key in self.values), None)


def load_config(path: Path | None, queue: str | None = None) -> Config:
    values: dict[tuple[str, ...], str] = {}
    processors: dict[str, list[str]] = defaultdict(list)
    section = "server"
    for number, raw in enumerate(text_of(path).split("\n") if path else (), 1):
        line = re.sub(r"(^|\s)#.*", "", raw).strip()
        try:
            if header := re.fullmatch(r"\[\s*(\w+)\s*\]", line):
                section = header[1].lower()
                if section not in _KEY_FORMS:
                    raise ValueError(f"there is no section {line}; the sections are {', '.join(_KEY_FORMS)}")
            elif line:
                key, value = _entry(section, line)
                values[key] = value
                if section == "clusters" and key[-1] == "pe":
                    processors[key[1]] += words(value)
        except ValueError as error:
            raise ConfigError(f"{path}, line {number}: {error}") from None
    queue = queue or values.get(("server", "def_queue")) or "main"
    config = Config(values, queue, tuple(dict.fromkeys(processors[queue])))
    if path and (name := config.get("time_restrict_file")):
        config.windows_file = path.parent / name
        config.windows = _load_windows(config.windows_file, queue)
    return config


def _entry(section: str, line: str) -> tuple[tuple[str, ...], str]:
    form = _KEY_FORMS[section]
    key, equals, value = (part.strip() for part in line.partition("="))
    parts = key.split(".")
    if "user" in form and len(parts) > form.count(".") + 1:
        # Only a user's name may contain dots, so any extra parts belong to it.
        first = form.split(".").index("user")
        parts[first:-1] = [".".join(parts[first:-1])]
    if not equals or len(parts) != form.count(".") + 1 or not all(parts):
        raise ValueError(f"a line in [{section}] reads `{form} = value`")
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    if section == "mod":
        parts[0] = parts[0].replace("-", "_")
    elif section != "groups" and parts[-1] in _NUMERIC:
        value = {"yes": "1", "on": "1", "no": "0", "off": "0", "": "0"}.get(value.lower(), value)
        if not re.fullmatch(r"-?[0-9]{1,15}(\.[0-9]+)?", value):
            raise ValueError(f"{parts[-1]} is {value!r}, not a number")
    return (section, *parts), value


def _load_windows(path: Path, queue: str) -> tuple[Window, ...]:
    windows = []
    for number, line in enumerate(map(str.strip, text_of(path).split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        found = _WINDOW.fullmatch(line)
        begin, end = (_recurrence(found[5]), _recurrence(found[6])) if found else (None, None)
        if not (found and begin and end):
            form = "[queue:] enabled once allow hh:mm weekday - hh:mm weekday [users]"
            raise ConfigError(
                f"{path}, line {number}: a rule reads `{form}`, or has day and month for weekday"
            )
        if found[1] in (None, queue) and int(found[2]):
            windows.append(
                Window(begin, end, tuple(words(found[7])), bool(int(found[4])), bool(int(found[3])))
            )
    return tuple(windows)


def _recurrence(text: str) -> Recurrence | None:
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]?\d)\s+(?:([0-7])|([0-3]?\d)\s+(0?\d|1[0-2]))", text)
    if not found:
        return None
    hour, minute, weekday, day, month = (None if part is None else int(part) for part in found.groups())
    return Recurrence(minute, hour, weekday, day, month)
