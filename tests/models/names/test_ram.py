import pytest

from tokcast.models.names import Ram, parse_ram


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("64GB DDR5-6000 2ch", Ram(64, "DDR5", 6000, 2)),
        ("2x32GB DDR4 3200 MHz", Ram(64, "DDR4", 3200, modules=2)),
        ("64GB (4 x 16GB) DDR4-3600", Ram(64, "DDR4", 3600, modules=4)),
        ("48GBx2 ddr5 6400 CL32", Ram(96, "DDR5", 6400, modules=2)),
        ("DDR5 2x48 6000", Ram(96, "DDR5", 6000, modules=2)),
        ("32GB DDR4 ECC 2133 MT/s", Ram(32, "DDR4", 2133)),
        ("1024GB DDR5-4800", Ram(1024, "DDR5", 4800)),
        ("1.5 TB DDR5 4,800 12-channel", Ram(1536, "DDR5", 4800, 12)),
        ("128GB LPDDR5X-8000 256-bit", Ram(128, "LPDDR5", 8000, 4)),
        ("16GB PC4-25600, single stick", Ram(16, "DDR4", 3200, modules=1)),
        ("DDR5 3000 MHz", Ram(None, "DDR5", 6000)),
        ("46.91 GB", Ram(46.91)),
        ("96GiB", Ram(96)),
        ("32768 MB", Ram(32)),
        ("dual-channel", Ram(channels=2)),
        ("89.6 GB/s", Ram(bandwidth_gbs=89.6)),
        ("64GB, ~45 GB/s measured", Ram(64, bandwidth_gbs=45, bandwidth_is_measured=True)),
        ("plenty", Ram()),
        ("0GB 0ch 0 GB/s", Ram()),
        ("999999 TB", Ram()),
    ],
)
def test_descriptions(text, expected):
    assert parse_ram(text) == expected


@pytest.mark.parametrize(
    ("text", "size_gb", "modules"),
    [
        ("1,5 TB", 1536, None),
        ("31,9 GB", 31.9, None),
        ("2x16GB + 2x32GB", 96, 4),
        ("16GB + 8GB", 24, 2),
        ("32", 32, None),
    ],
)
def test_sizes_in_sums_and_with_a_decimal_comma(text, size_gb, modules):
    assert (parse_ram(text).size_gb, parse_ram(text).modules) == (size_gb, modules)
