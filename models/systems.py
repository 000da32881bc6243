"""Operating systems, by the names that people give them."""

import re

PATTERNS = {
    "linux": r"wsl ?2?|(?:arch )?linux(?: mint)?|ubuntu(?: server)?|debian|fedora|nixos|cachyos|proxmox"
    r"|pop!?[ _]?os|rhel|centos|opensuse|manjaro|steamos|unraid",
    "windows": r"windows(?: server)?|win(?= ?1[01])|win(?:32|64)",
    "macos": r"mac ?os|os ?x|darwin",
}
_ALONE = {"win": "windows", "mac": "macos", "arch": "linux"}  # too short to look for in a longer text


def system_in(text: str) -> str | None:
    """Windows with WSL is Linux."""
    text = text.strip().lower()
    named = (name for name, pattern in PATTERNS.items() if re.search(rf"\b(?:{pattern})(?![a-z])", text))
    return next(named, _ALONE.get(text))
