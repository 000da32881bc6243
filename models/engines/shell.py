"""Writing text so that a shell hands it to a program unchanged."""

import re
from collections.abc import Mapping

_HOME = re.compile(r"~(?:[A-Za-z_][\w-]*)?(?:/|\Z)", re.ASCII)
_WINDOWS_HOME = re.compile(r"~(?=[\\/]|\Z)")
_DRIVE = re.compile(r"([A-Za-z]):[\\/]")


class Shell:
    """sh, bash and zsh."""

    passes_double_quotes = True
    _plain = re.compile(r"[\w@%+:,./-][\w@%+=:,./-]*", re.ASCII)  # zsh expands a leading `=`

    def quote(self, text: str) -> str:
        return text if self._plain.fullmatch(text) else "'{}'".format(text.replace("'", r"'\''"))

    def path(self, text: str) -> str:
        """A leading `~` still expands, and a leading `-` does not read as a flag."""
        if home := _HOME.match(text):
            rest = text[home.end() :]
            return home[0] + (self.quote(rest) if rest else "")
        return self.quote(f"./{text}" if text.startswith("-") else text)

    def variable(self, name: str) -> str:
        """The value of an environment variable that the user has to set."""
        return f'"${name}"'

    def environment(self, values: Mapping[str, object]) -> list[str]:
        """The words that go before a program to give it these variables."""
        return [f"{name}={self.quote(str(value))}" for name, value in values.items()]

    def pasted(self, line: str) -> str:
        """The line as the user's own terminal takes it."""
        return line


class PowerShell(Shell):
    """Windows PowerShell 5.1 and PowerShell 7."""

    _plain = re.compile(r"[\w/][\w:./\\+-]*", re.ASCII)

    def quote(self, text: str) -> str:
        # Typographic quotes also end a string.
        doubled = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text)
        return text if self._plain.fullmatch(text) else f"'{doubled}'"

    def path(self, text: str) -> str:
        # 5.1 does not expand `~` for a program, and lets a last backslash escape the quote that it adds.
        text = re.sub(r"(?<=[^:\\])\\+\Z", "", text)
        if _WINDOWS_HOME.match(text):
            return '"$HOME{}"'.format(re.sub('[`$"\u201c-\u201e]', r"`\g<0>", text[1:]))
        return self.quote(f"./{text}" if text.startswith("-") else text)

    def variable(self, name: str) -> str:
        return f"$env:{name}"

    def environment(self, values: Mapping[str, object]) -> list[str]:
        return [f"$env:{name}='{value}';" for name, value in values.items()]


class Wsl(Shell):
    """bash under WSL, started from PowerShell."""

    passes_double_quotes = False  # PowerShell 5.1 drops them from a program's arguments

    def path(self, text: str) -> str:
        if drive := _DRIVE.match(text):
            text = f"/mnt/{drive[1].lower()}/{text[drive.end() :]}"
        return super().path(text.replace("\\", "/"))

    def variable(self, name: str) -> str:
        return f"${name}"

    def pasted(self, line: str) -> str:
        """An interactive login shell has the PATH that the engine was installed on."""
        return f"wsl -e bash -lic {POWERSHELL.quote(line)}"


POSIX, POWERSHELL, WSL = Shell(), PowerShell(), Wsl()
