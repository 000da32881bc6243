"""lscpu, /proc/cpuinfo, free and /proc/meminfo."""

import re
from collections.abc import Iterator

from tokcast.models.detect.facts import Cpu, Rank, Report
from tokcast.models.detect.paste import Paste, Record, key_of, size_gib, whole
from tokcast.models.detect.words import board_in, cpu_name, plain

_MOST_THREADS = 4096
# lscpu's labels in ten languages. From memory, and not verified.
_LABELS = {
    "name": "Model name|Modellname|Nom de modèle|Nombre del modelo|Nome do modelo|Nome modello|Nazwa modelu"
    "|Имя модели|型号名称|モデル名",
    "threads": "CPU(s)|Processeur(s)|CPU",
    "per_core": "Thread(s) per core|Thread(s) pro Kern|Thread(s) par cœur|Hilo(s) de procesamiento por núcleo"
    "|Thread(s) per núcleo|Thread per core|Wątków na rdzeń|Потоков на ядро"
    "|每个核的线程数|コアあたりのスレッド数",
    "per_socket": "Core(s) per socket|Kern(e) pro Sockel|Kern(e) pro Socket|Cœur(s) par socket"
    "|Núcleo(s) por «socket»|Núcleo(s) por soquete|Core per socket|Rdzeni na gniazdo|Ядер на сокет"
    "|每个座的核数|ソケットあたりのコア数",
    "sockets": "Socket(s)|Sockel|Soquete(s)|Socket|Gniazd|Сокетов|座|ソケット数",
    "family": "CPU family|Prozessorfamilie|Famille de processeur|Familia de CPU|Família da CPU|Famiglia CPU"
    "|Rodzina CPU|Семейство ЦПУ|CPU 系列|CPU ファミリー",
    "model": "Model|Modell|Modèle|Modelo|Modello|Модель|型号|モデル",
}
_KEYS = {key_of(label): name for name, labels in _LABELS.items() for label in labels.split("|")}
_FREE = (
    r"^\s*+(?:Mem|Speicher|Mémoire|Memoria|Mem\.|Pamięć|Память|内存|メモリ) ?:\s*+"
    r"(\d[\d.,]{0,15})([KMGT]i?B?|B)?\s++\d"
)
# The most that `free` could print for a real machine in each unit, and that unit in GiB.
_FREE_UNITS = {"g": (900, 1.0), "m": (900_000, 2**-10), "k": (4 * 2**30, 2**-20), "b": (2**46, 2**-30)}


def _labels(paste: Paste) -> Record:
    found: Record = {}
    label = ""
    for key, value, _ in paste.fields:
        if key == "field":  # lscpu --json
            label = key_of(value)
        elif name := _KEYS.get(label if key == "data" else key):
            is_a_mac = name == "name" and re.match("i?Mac", value)
            if value.strip("-") and not is_a_mac:
                found.setdefault(name, value)
    return found


def _counts(paste: Paste, labels: Record) -> tuple[int | None, int | None, int | None]:
    """Sockets, cores and threads."""
    threads, per_core, per_socket, sockets = (
        whole(labels.get(name), _MOST_THREADS) for name in ("threads", "per_core", "per_socket", "sockets")
    )
    if processors := {value for key, value, _ in paste.fields if key == "processor" and value.isdigit()}:
        threads = threads or len(processors)
        sockets = sockets or len({value for key, value, _ in paste.fields if key == "physicalid"}) or None
    per_socket = per_socket or whole(paste.value("cpucores"), _MOST_THREADS)
    # An Arm chip lists each kind of core apart.
    cores = threads if per_core == 1 and threads else per_socket and per_socket * (sockets or 1)
    return sockets, cores, threads


def _processor(paste: Paste) -> Iterator[Report]:
    labels, board = _labels(paste), board_in(paste.value("model"))
    if "name" not in labels and "per_core" not in labels and not board:
        return
    family, model = whole(labels.get("family")), whole(labels.get("model"))
    name = labels.get("name", "")
    maker = {"AuthenticAMD": "AMD", "GenuineIntel": "Intel"}.get(paste.value("vendorid"), "")
    name = cpu_name(name if maker.lower() in name.lower() else f"{maker} {name}") or plain(name)
    yield Report(
        "lscpu",
        Rank.DRIVER,
        cpu=Cpu(name, *_counts(paste, labels), (family, model) if family and model else None),
        board=board,
        os="linux",
        is_virtual="hypervisorvendor" in paste.first or any(map(_has_hypervisor_flag, paste.long_lines)),
    )


def _has_hypervisor_flag(line: str) -> bool:
    return " hypervisor" in line and " sse2 " in line


def _free(paste: Paste) -> Iterator[Report]:
    if not (found := next(paste.matches(_FREE), None)):
        return
    notes: tuple[str, ...] = ()
    if found[2] not in (None, "B"):
        ram_gib = size_gib(found[1] + found[2])
    else:
        count, flag = whole(found[1]) or 0, next(paste.matches(r"\bfree +-\w?([gmkb])"), None)
        fitting = (unit for unit, (most, _) in _FREE_UNITS.items() if count <= most)
        unit = "b" if found[2] else flag[1] if flag else next(fitting, "b")
        ram_gib = (count + 0.5 * (unit == "g")) * _FREE_UNITS[unit][1]  # it rounds down
        if not (flag or found[2]) and ram_gib < 4:
            notes = (
                f"free's total has no unit, and was taken to be {ram_gib:.1f} GiB. `free -h` shows one.",
            )
    yield Report("free", ram_gib=ram_gib, os="linux", notes=notes)


def read(paste: Paste) -> Iterator[Report]:
    yield from _processor(paste)
    yield from _free(paste)
    if ram_gib := size_gib(paste.value("memtotal")):
        yield Report("/proc/meminfo", Rank.DRIVER, ram_gib=ram_gib, os="linux")
    if paste.has(r"(?i)microsoft-standard-WSL"):
        yield Report("uname", os="linux", is_wsl=True)
