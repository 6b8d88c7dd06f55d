"""The folder or bucket that holds the Delta tables, and how to reach it without showing a key."""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, urlsplit

from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import FileSelector

from corehours.core.errors import ConfigError
from corehours.core.settings.publish import DELTA_VARIABLE
from corehours.core.site import Site
from corehours.core.urls import is_url

_SETTING = f"delta under [publish], or {DELTA_VARIABLE},"
_BUCKET_URL = re.compile(r"s3://[A-Za-z0-9][A-Za-z0-9._-]*(/[\w.=-]+)*")
_ENDPOINT = re.compile(r"https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?(/[\w./-]*)?")
# deltalake turns a path into a URL and back, and these do not survive that.
_UNUSABLE = re.compile(r"[%\[\]^|\\\x00-\x1f]")
_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
# By default, a bucket that is down would be tried for three minutes.
_PATIENCE = {"max_retries": "3", "retry_timeout": "15s", "connect_timeout": "5s"}


@dataclass(frozen=True)
class Location:
    root: str
    options: dict[str, str] = field(default_factory=dict, repr=False)

    def uri(self, table: str) -> str:
        return f"{self.root}/{table}"

    def prepare(self) -> None:
        if not is_url(self.root):
            Path(self.root).mkdir(parents=True, exist_ok=True)

    def sizes_in(self, table: str, recursive: bool = False) -> dict[str, int | None]:
        """The files and folders in a table's folder, by their paths in it. A folder has no size."""
        selector = FileSelector(table, allow_not_found=True, recursive=recursive)
        entries = self._files().get_file_info_selector(selector)
        return {entry.path.removeprefix(f"{table}/"): entry.size for entry in entries}

    def remove(self, table: str) -> None:
        if is_url(self.root):
            self._files().delete_dir(table)
        else:
            shutil.rmtree(self.uri(table))

    def _files(self) -> DeltaStorageHandler:
        return DeltaStorageHandler(self.root, self.options)


def parse_location(text: str, site: Site) -> Location:
    """A folder is relative to the site. A wrong address is never repeated, since it may hold a key."""
    text = text.strip()
    if _BUCKET_URL.fullmatch(url := text.rstrip("/")) and not {".", ".."} & set(url.split("/")):
        return Location(url, _bucket_options())
    if is_url(text):
        raise ConfigError(
            f"{_SETTING} must be a folder or s3://BUCKET/PREFIX, with letters, digits and . _ - = in PREFIX. "
            f"Keys belong in {' and '.join(_KEYS)}."
        )
    folder = (site.root / Path(text).expanduser()).resolve()
    if unusable := _UNUSABLE.search(str(folder)):
        raise ConfigError(
            f"{_SETTING} leads to {folder}, but deltalake cannot use a path with {unusable[0]!r}; name "
            "another folder"
        )
    if folder.is_relative_to(site.warehouse.resolve()):
        raise ConfigError(
            f"{_SETTING} is inside {site.warehouse}, which corehours manages; name another folder"
        )
    return Location(str(folder))


def _bucket_options() -> dict[str, str]:
    """deltalake reads the AWS_ variables itself. These options add what it would not conclude from them."""
    if not (endpoint := os.environ.get("AWS_ENDPOINT_URL")):
        return dict(_PATIENCE)
    if not _ENDPOINT.fullmatch(endpoint):
        raise ConfigError("AWS_ENDPOINT_URL must have the form https://HOST or https://HOST:PORT")
    # Without keys, the client would ask Amazon's metadata address, which another server has no use for.
    if missing := [name for name in _KEYS if not os.environ.get(name)]:
        raise ConfigError(f"the S3 server in AWS_ENDPOINT_URL needs keys; set {' and '.join(missing)}")
    return _PATIENCE | {"allow_http": str(urlsplit(endpoint).scheme == "http").lower()}


def without_keys(message: str) -> str:
    """A server's answer to a refused request may repeat the key and the token that it was sent."""
    secrets = (os.environ.get(name, "") for name in (*_KEYS, "AWS_SESSION_TOKEN"))
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = message.replace(secret, "***").replace(quote(secret, safe=""), "***")
    # Keys from a profile or a role are not known here, so only the answer's error code is kept.
    return re.sub(
        r"(<\?xml|<Error>).*",
        lambda body: " ".join(re.findall(r"<Code>(\w+)<", body[0])),
        message,
        flags=re.S,
    )
