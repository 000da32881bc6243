import random

import pytest
import workbooks

from tokcast.models.catalogue import DATA_DIR
from tokcast.models.errors import InputError
from tokcast.models.guide.price_cells import read_amount, split_money
from tokcast.models.guide.price_sheet import read_prices
from tokcast.models.guide.price_text import parse_prices
from tokcast.models.guide.prices import Price, PriceBook, best_price, shipped_prices
from tokcast.models.sniffing import read_date
from tokcast.training.readers.price_file import read_price_file

SHEET = """device,memory_gb,price,currency,date,condition,url
RTX 3090,,749.50,EUR,2026-11-20,used,https://shop.example/3090
M4 Max,64,3124.99,EUR,2026-12-05,new,
"""
EXPECTED = [
    Price("rtx-3090", 24, 749.5, "EUR", date="2026-11-20", condition="used", url="https://shop.example/3090"),
    Price("m4-max-40c", 64, 3124.99, "EUR", date="2026-12-05", condition="new", what="machine"),
]
GERMAN = """Preisliste Dezember;;;;;
;;;;;
Device;VRAM (GB);Price;Date;Condition;Shop link
RTX 3090;;749,50 €;20.11.2026;Used;https://shop.example/3090
M4 Max;64 GB;3.124,99 €;5.12.2026;NEW;
;;;;;
""".replace("\n", "\r\n")
AMERICAN = """gpu\tprice_eur\tdate\tcondition\tlink
GeForce RTX 3090\t749.5\t11/20/2026\tsecond-hand\thttps://shop.example/3090
M4 Max 64GB\t"3,124.99"\t12/5/2026\tnew\t
"""
BAD_LINKS = ["javascript:alert(1)", "data:text/html,x", "//shop.example", "ftp://shop.example", "https://"]


@pytest.fixture
def names(predictor):
    return predictor.names


def test_every_shipped_price_is_of_a_size_that_the_catalogue_lists(names):
    for price in shipped_prices().prices:
        assert price.memory_gb in names.catalogue.devices[price.device].memory_gb
        assert price.amount > 0 and price.date and price.condition


def test_the_shipped_file_is_also_a_valid_operator_list(names):
    read = read_prices((DATA_DIR / "prices.csv").read_bytes(), names)
    assert [vars(price) | {"origin": "shipped"} for price in read] == list(map(vars, shipped_prices().prices))


def test_the_version_follows_the_prices():
    book = shipped_prices()
    assert book.extended([]).version == book.version != book.extended(EXPECTED).version


def quote(amount, date="2026-11", **fields):
    return Price("rtx-3090", 24, amount, date=date, **{"origin": "shipped", "condition": "new"} | fields)


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        (quote(2000), quote(500, "2026-12", kind="launch")),
        (quote(2000), quote(500, kind="launch", origin="page")),
        (quote(2000), quote(500, "2026-10")),
        (quote(500), quote(2000)),
        (quote(2000), quote(500, in_stock=False)),
        (quote(500, "2026-10", condition="used"), quote(2000)),
        (quote(2000), quote(500, "2025-10", condition="used")),
        (quote(2000, "2026-01", origin="operator"), quote(500)),
        (quote(2000, None, origin="page"), quote(500, origin="operator")),
    ],
)
def test_which_price_counts(winner, loser):
    assert best_price([winner, loser]) is winner
    assert best_price([loser, winner]) is winner


def test_a_condition_is_kept_to():
    assert best_price([quote(500, condition="used"), quote(2000)], "new").amount == 2000
    assert best_price([quote(2000)], "used") is None


def test_the_catalogue_gives_a_launch_price_only_in_dollars(names):
    device = names.catalogue.devices["rtx-3070"]
    (price,) = PriceBook().quotes(device, 8, "USD")
    assert (price.kind, price.amount, price.date) == ("launch", 499, "2020")
    assert PriceBook().quotes(device, 8, "EUR") == []


@pytest.mark.parametrize("text", [SHEET, GERMAN, AMERICAN, "sep=,\n" + SHEET])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_sheets_as_spreadsheets_save_them(names, text, encoding):
    assert read_prices(text.encode(encoding), names) == EXPECTED


MARKDOWN = """Here are the prices:

| Device | Memory | Price | Date | Condition | Link |
|:--|--:|--:|---|---|---|
| **RTX 3090** | - | 749,50 € | 2026-11-20 | used | [Shop](https://shop.example/3090) |
| `M4 Max` | 64 GB | 3.124,99 € | 2026-12-05 | new | |
| **Total** | | **3.874,49 €** | | | |

Check them, before you buy.
"""
WITH_UNITS = """device,memory,price,date,condition,url
,GB,(EUR),dd/mm/yyyy,,
RTX 3090,,749.50,20/11/2026,used,https://shop.example/3090
M4 Max,64,3124.99,05/12/2026,new,
"""


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"{SHEET}Total,,3874.49,EUR,,,\n", "Line 4 was taken to be a total"),
        (f"{SHEET},,3874.49,,,,\n", "Line 4 was taken to be a total"),
        (f'{SHEET},Grand total:,"=SUM(C2:C3)",,,,\n', "Line 4 was taken to be a total"),
        (SHEET.replace("M4 Max", "Subtotal (cards),,749.5,,,,\nM4 Max"), "Line 3 was taken to be a total"),
        (f"{GERMAN}Summe;;3.874,49 €;;;", "Line 7 was taken to be a total"),
        (WITH_UNITS, "Line 2 was taken to give the units"),
        (SHEET.replace("2026-11-20", "46346").replace("2026-12-05", "46361.5"), "46346 is 2026-11-20"),
        (f"```csv\n{SHEET}```\n", ""),
        (f"Sure, here it is:\n\n```\n{SHEET}```\n\nAnything else, just ask.", ""),
        (f"```\n{SHEET}", ""),
        (MARKDOWN, "Line 7 was taken to be a total"),
        (f"~~~markdown\n{MARKDOWN}~~~", "Line 8 was taken to be a total"),
    ],
)
def test_what_surrounds_the_prices_is_set_aside_and_said(names, text, said):
    notes = []
    assert read_prices(text.encode(), names, notes) == EXPECTED
    assert len(notes) == bool(said) and said in "".join(notes)


def test_a_row_of_units_settles_the_order_of_dates(names):
    text = "device,price,date\n,$,{}\nRTX 3090,700,01/02/2026\n"
    dates = [
        read_prices(text.format(order).encode(), names)[0].date for order in ("dd/mm/yyyy", "MM/DD/YYYY")
    ]
    assert dates == ["2026-02-01", "2026-01-02"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (WITH_UNITS.replace("GB", "MB"), "line 2, memory_gb"),
        (WITH_UNITS.replace("(EUR)", "k€"), "line 2, price"),
        (WITH_UNITS.replace("(EUR)", "cents"), "line 2, price"),
        (f"{SHEET},,700,EUR,2026-11,,\n", "line 4, device: This is required"),
        (f"{SHEET}RTX 4090,,,,,,\n", "line 4, price: This is required"),
        (SHEET.replace("2026-11-20", "12345"), "line 2, date"),
        ("device,price,date,in stock\nRTX 3090,$700,2026-11,n/a\n", "line 2, in_stock"),
    ],
)
def test_a_row_that_only_looks_like_trimming_is_refused(names, text, words):
    with pytest.raises(InputError, match=words):
        read_prices(text.encode(), names)


def test_a_point_that_is_taken_for_a_thousands_mark_is_said(names):
    notes = []
    (price,) = read_prices(b"device;price_eur;date\nRTX 3090;1.500;2026-11\n", names, notes)
    assert price.amount == 1500 and "1.500 is 1500" in notes[0]


@pytest.mark.parametrize("saved", [workbooks.xlsx, workbooks.ods])
def test_a_workbook(names, saved):
    header = ["Device", "Memory", "Price (€)", "Date", "Condition", "Link"]
    card = ["RTX 3090", 24, 749.5, 46346, "used", "https://shop.example/3090"]
    mac = ["M4 Max", 64, 3124.99, "2026-12-05", "new"]
    sheets = {"Read me": [["Our", "prices"]], "Cards": [header, card], "Macs": [header, mac]}
    notes = []
    assert read_price_file(saved(sheets), names, notes) == EXPECTED
    assert '"Read me" is not a price list' in notes[0]
    with pytest.raises(InputError, match='sheet "Macs", line 2, price'):
        read_price_file(saved(sheets | {"Macs": [header, [*mac[:2], "ask", *mac[3:]]]}), names, [])
    with pytest.raises(InputError, match="No sheet has a header"):
        read_price_file(saved({"Read me": [["Our", "prices"]]}), names, [])


@pytest.mark.parametrize(
    ("row", "field", "words"),
    [
        ("RTX 9999,,700,EUR,2026-11,,", "device", "not a device"),
        ("RTX 3060,,700,EUR,2026-11,,", "device", "rtx-3060-8gb"),
        ("2x 3090,,700,EUR,2026-11,,", "device", "several"),
        ("m4-max-40c,,700,EUR,2026-11,,", "memory_gb", "48, 64 or 128"),
        ("RTX 3090,16,700,EUR,2026-11,,", "memory_gb", "24"),
        ("RTX 3090,,0,EUR,2026-11,,", "price", "free"),
        ("RTX 3090,,-700,EUR,2026-11,,", "price", "not a price"),
        ("RTX 3090,,700-800,EUR,2026-11,,", "price", "one figure"),
        ("RTX 3090,,1.299,EUR,2026-11,,", "price", "two ways"),
        ("RTX 3090,,700,,2026-11,,", "currency", "not clear"),
        ("RTX 3090,,700 obo,,2026-11,,", "currency", "OBO"),
        ("RTX 3090,,¥700,,2026-11,,", "currency", "not clear"),
        ("RTX 3090,,$700,EUR,2026-11,,", "currency", "different"),
        ("RTX 3090,,700,EUR,01/02/2026,,", "date", "two ways"),
        ("RTX 3090,,700,EUR,2026-02-30,,", "date", "not a date"),
        ("RTX 3090,,700,EUR,,,", "date", "required"),
        ("RTX 3090,,700,EUR,2026-11,mint,", "condition", "used"),
        *((f'RTX 3090,,700,EUR,2026-11,,"{link}"', "url", "http") for link in BAD_LINKS),
    ],
)
def test_a_bad_row_is_named_by_its_line(names, row, field, words):
    with pytest.raises(InputError) as raised:
        read_prices(f"{SHEET}\n{row}\n".encode(), names)
    (problem,) = raised.value.problems
    assert problem.field == f"line 5, {field}" and words in problem.message


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "No header"),
        (b"PK\x03\x04", "workbook"),
        (b"device,price\n3090,$700\n", "`date`"),
        (b"device,price,date\n", "no prices"),
        (b"device,price,cost,date\n", "Two columns"),
        (b"device,price,date\n3090,$1,299,2026-11\n", "line 2: The row has more cells"),
        (b'device,price,date,product\n3090,$7,2026-11,"a\n4090,$9,2026-11,b\n', "line 2: A quote"),
    ],
)
def test_a_bad_file_says_why(names, data, words):
    with pytest.raises(InputError, match=words):
        read_prices(data, names)


def test_every_guess_is_reported(names):
    notes = []
    (price,) = read_prices(b"device,price,date,conditon\nRTX 3060,$300,Nov 2026,used\n", names, notes)
    assert (price.device, price.currency, price.date) == ("rtx-3060-12gb", "USD", "2026-11")
    assert [word in note for word, note in zip(("conditon", "3060", "USD"), notes, strict=True)] == [True] * 3


def test_amounts_in_every_locale():
    rng = random.Random(1)
    for _ in range(500):
        cents = rng.randrange(100, 10 ** rng.randint(3, 9))
        group, mark = rng.choice([",.", ".,", " ,", "'.", "\u202f,", ("", "."), ("", ",")])
        text = f"{cents / 100:,.2f}".translate({ord(","): group, ord("."): mark})
        figure, _ = split_money(rng.choice(["€{}", "{} €", "EUR {}", "{}"]).format(text))
        assert read_amount(figure, "EUR") == cents / 100, text


@pytest.mark.parametrize(
    ("text", "currency", "amount"),
    [
        ("1,299", "USD", 1299),
        ("1.299,-", "EUR", 1299),
        ("129,800", "JPY", 129800),
        ("1,29,999", "INR", 129999),
        ("1299.000", "USD", 1299),
        ("7.4950E+02", "USD", 749.5),
    ],
)
def test_amounts_without_cents(text, currency, amount):
    assert read_amount(split_money(text)[0], currency) == amount


@pytest.mark.parametrize("text", ["2026-12-03T10:00:00Z", "2026/12/3", "3 Dec 2026", "December 3rd, 2026"])
def test_dates(text):
    assert read_date(text) == "2026-12-03"


def test_a_mangled_sheet_is_read_or_refused(names):
    rng, outcomes = random.Random(2), set()
    for _ in range(400):
        data = bytearray(rng.choice([SHEET, GERMAN, AMERICAN, MARKDOWN, WITH_UNITS]).encode())
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice(b'\0\xff\n\r",;.0 9$/-')
        try:
            assert all(price.amount > 0 and price.date for price in read_prices(bytes(data), names))
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_page_prices(names):
    text = (
        "RTX 3090=749,50 https://shop.example/a?b=1 2026-12 used;\nM4 Max 64GB = $2,699;4090=900 GBP machine"
    )
    card, mac, tower = parse_prices(text, "EUR", names, [])
    assert (card.amount, card.currency, card.condition, card.date) == (749.5, "EUR", "used", "2026-12")
    assert card.url == "https://shop.example/a?b=1" and card.origin == "page"
    assert (mac.amount, mac.currency, mac.memory_gb, mac.what, mac.date) == (2699, "USD", 64, "machine", None)
    assert (tower.currency, tower.what) == ("GBP", "machine")


@pytest.mark.parametrize(
    "text",
    [
        *("3090", "3090=", "3090=0", "3090=12 99", "3090=700 new used", "nothing=700", "3090=700 OBO"),
        *("3090=700 used 800", "3090=700, 4090=900", "3090=$900 EUR", "3090=7 499 kr", "3090=700 2026"),
        *(f"3090=700 {link}" for link in BAD_LINKS),
    ],
)
def test_bad_page_prices(names, text):
    with pytest.raises(InputError, match=r'^prices: In "'):
        parse_prices(text, "USD", names, [])


@pytest.mark.parametrize("link", [*BAD_LINKS, "https://a.example/\n", 'https://a.example/"x'])
def test_no_price_can_hold_a_bad_link(link):
    with pytest.raises(ValueError, match="http"):
        quote(1, url=link)
