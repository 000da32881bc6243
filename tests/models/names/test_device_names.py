import pytest

from tokcast.models.catalogue import Device
from tokcast.models.errors import InputError, UnknownNameError
from tokcast.models.names import Names, device_aliases
from tokcast.models.request import MAX_DEVICES


def ids(match):
    return [unit.device.id for unit in match.units]


def test_listed_names_resolve_or_are_refused(names, labelled):
    faults = []
    for text, expected in labelled("device_names.txt"):
        try:
            found = ids(names.devices(text))
        except UnknownNameError:
            found = ["-"]
        if found != expected:
            faults.append((text, found))
    assert faults == []


def test_every_id_and_full_name_is_itself(names):
    faults = []
    for device in names.catalogue.devices.values():
        assert ids(names.devices(f"2x {device.id.upper()}")) == [device.id] * 2
        assert names.devices(device.id).assumptions == ()
        if ids(names.devices(device.name)) != [device.id]:
            faults.append(device.id)
    assert faults == []


@pytest.mark.parametrize(
    ("text", "usual", "other"),
    [
        ("RTX 3060", "rtx-3060-12gb", "rtx-3060-8gb"),
        ("H100", "h100-sxm", "h100-pcie"),
        ("M3 Max", "m3-max-40c", "m3-max-30c"),
        ("RTX 4060 Ti", "rtx-4060-ti-16gb", "rtx-4060-ti-8gb"),
        ("gfx1100", "rx-7900-xtx", "rx-7900-xt"),
        ("7600", "rx-7600", "cpu-ryzen-5-7600"),
    ],
)
def test_ambiguous_names_get_the_usual_variant_and_list_the_rest(names, text, usual, other):
    match = names.devices(text)
    (assumption,) = match.assumptions
    assert ids(match) == [usual]
    assert f'"{text}"' in assumption
    assert other in assumption


@pytest.mark.parametrize(
    "text",
    ["4090", "2x 3090", "RTX 5080 Laptop GPU", "M4 Max 64GB", "M3 Max 30-core", "Strix Halo", "DGX Spark"],
)
def test_plain_names_need_no_assumption(names, text):
    assert names.devices(text).assumptions == ()


@pytest.mark.parametrize(
    ("text", "memory_gb", "expected"),
    [
        ("RTX 3060", 8, "rtx-3060-8gb"),
        ("RTX 3060", 11.9, "rtx-3060-12gb"),
        ("RTX 4090", 23.6, "rtx-4090"),
        ("RTX 4090", 47.4, "rtx-4090-48gb"),
        ("RTX 4090", 16, "rtx-4090"),
        ("A100 SXM", 39.5, "a100-sxm-40gb"),
        ("M3 Max", 36, "m3-max-30c"),
        ("RTX 3060 8GB", 12, "rtx-3060-8gb"),
    ],
)
def test_memory_picks_the_variant(names, text, memory_gb, expected):
    match = names.devices(text, memory_gb)
    assert (ids(match), match.assumptions) == ([expected], ())


@pytest.mark.parametrize(
    ("text", "memory_gb", "is_reported"),
    [
        ("M4 Max 64GB", 64, False),
        ("RTX 4090, 24564 MiB", 24, False),
        ("RTX 4090", None, False),
        ("RTX 4090 32GB", None, True),
        ("RTX 4090 32GB VRAM", 32, True),
        ("RTX 4090 32GB RAM", None, False),
        ("GH200 96GB 480GB", 96, True),
        ("NVIDIA GH200 480GB", None, True),
        ("NVIDIA A40-8Q", 8, True),
    ],
)
def test_sizes_in_names(names, text, memory_gb, is_reported):
    match = names.devices(text)
    assert (match.units[0].memory_gb, bool(match.assumptions)) == (memory_gb, is_reported)


@pytest.mark.parametrize(("text", "suggested"), [("RTX 6090", "rtx-5090"), ("RX 9999", "rx-9070")])
def test_unknown_devices_suggest_and_say_how_to_describe(names, text, suggested):
    with pytest.raises(UnknownNameError) as caught:
        names.devices(text)
    (problem,) = caught.value.problems
    assert problem.field == "device"
    assert suggested in problem.suggestions
    assert "`bandwidth_gbs` and `device_memory_gb`" in problem.message


def test_counts_are_capped(names):
    assert len(names.devices(f"{MAX_DEVICES}x H200").units) == MAX_DEVICES
    for text in (f"{MAX_DEVICES + 1}x H200", "0x 3090", "100x 3090 + 100x 4090", "99999999 x RTX 3090"):
        with pytest.raises(InputError, match=f"1 to {MAX_DEVICES}"):
            names.devices(text)


@pytest.mark.parametrize(
    ("text", "expected", "is_guess"),
    [
        ("AMD Ryzen 7 7840HS w/ Radeon 780M Graphics", ["cpu-ryzen-7-7840hs"], False),
        ("2x AMD EPYC 9554", ["cpu-epyc-9554"] * 2, False),
        ("Apple M4 Pro 10P+4E", ["m4-pro-20c"], False),
        ("AMD Ryzen AI Max+ 395", ["ryzen-ai-max-395"], False),
        ("12th Gen Intel(R) Core(TM) i5-12400F", ["cpu-core-i5-12400"], True),
        ("AMD Ryzen 5 9600", ["cpu-ryzen-5-9600x"], True),
        ("AMD EPYC 7R13 Processor", ["cpu-epyc-milan"], True),
        ("7600", ["cpu-ryzen-5-7600"], False),
    ],
)
def test_host_processors(names, text, expected, is_guess):
    match = names.cpu(text)
    assert (ids(match), bool(match.assumptions)) == (expected, is_guess)


@pytest.mark.parametrize("text", ["RTX 4090", "rtx-4090", "QEMU Virtual CPU version 2.5+", "AMD EPYC"])
def test_an_unknown_processor_names_its_field(names, text):
    with pytest.raises(UnknownNameError) as caught:
        names.cpu(text)
    assert caught.value.problems[0].field == "cpu"


def test_the_tables_name_only_catalogue_devices(names):
    tables = (device_aliases.PLATFORMS, device_aliases.FAMILIES, device_aliases.PROCESSORS)
    listed = {key for table in tables for _, keys in table.rules for key in keys.split()}
    assert listed | device_aliases.USUAL <= set(names.catalogue.devices)


def test_a_new_row_needs_no_rule(names):
    added = Device("rtx-6090", "NVIDIA GeForce RTX 6090", 2400, "NVIDIA", memory_gb=(48,))
    extended = Names(names.catalogue.extended(devices=[added]))
    assert ids(extended.devices("2x 6090")) == ["rtx-6090"] * 2


@pytest.mark.parametrize("name", ["RTX 3090", "GPU", "Max", "64GB"])
def test_an_added_device_cannot_take_words_that_mean_something_else(names, name):
    extended = Names(names.catalogue.extended(devices=[Device("acme-x2", name, 900, memory_gb=(16,))]))
    assert ids(extended.devices("RTX 3090 GPU, 64GB")) == ["rtx-3090"]
    assert ids(extended.devices("M4 Max")) == ["m4-max-40c"]
    assert ids(extended.devices("2x acme-x2, 32GB RAM")) == ["acme-x2"] * 2


@pytest.mark.parametrize("name", ["Acme X2", "Acme 3090 Turbo", "Falcon (2 x 8GB), rev 2", "RTX 7090"])
def test_an_added_device_is_found_by_its_name_in_a_whole_machine(names, name):
    extended = Names(names.catalogue.extended(devices=[Device("mine", name, 900, memory_gb=(16,))]))
    assert ids(extended.devices(name)) == ["mine"]
    assert ids(extended.devices(f"Ryzen 9 7950X, 2x {name}, 32GB RAM")) == ["mine"] * 2
