"""The words and phrases of a machine's description, other than the model numbers of its chips.

Patterns are matched as whole words against lower-case text. They were written from memory of what is sold.
"""

from tokcast.models.names.text import any_of, word_set

COUNT_WORDS = {
    **{
        "one": 1,
        "single": 1,
        "two": 2,
        "dual": 2,
        "double": 2,
        "twin": 2,
        "pair": 2,
        "three": 3,
        "triple": 3,
    },
    **{"four": 4, "quad": 4, "five": 5, "six": 6, "seven": 7, "eight": 8, "octa": 8, "ten": 10, "twelve": 12},
}

# Lines that share a name with a laptop line, or whose model numbers look like a GPU's.
DESKTOPS = any_of(
    r"(?:legion|loq) (?:tower|t[57]i?)(?: [57]i?)?|thinkstation(?: p\w{1,4})?|thinkcentre(?: m\d+[a-z]?)?",
    r"(?:omen|victus)(?: max)? \d\dl|(?:elite|pro)desk(?: \d{3})?|hp z\d{1,3}|proliant(?: [dm]l\d{3}[a-z]?)?",
    r"predator orion(?: \d{4})?|nitro n?[567]0|thelio",
    r"(?:alienware )?aurora r\d+|alienware aurora(?! 1\d)|alienware area-?51(?![m\d]| 1\d)",
    r"xps (?:desktop|8\d{3})|precision (?:t\d{4}|tower(?: \d{4})?|(?:3[2-46]|[57][89])[0-6]\d|7875)",
    r"optiplex(?: \d{3,4})?|poweredge(?: (?:[rtc]|xe)\d{3,4}[a-z]{0,2})?|dell [rt]\d{3,4}(?:x[ad])?",
    # Mini PCs have a laptop's processor, and a desktop card if any.
    r"mini ?pc|(?<!rog )nuc(?: ?\d+)?(?: (?:pro|extreme))?|ms-(?:a[12]|0[12])|minisforum(?! atomman)",
    r"(?:gmktec|nucbox|bosgame|acemagic|firebat) [a-z]\d{1,2}(?: (?:plus|pro|ultra))?|beelink|geekom|aoostar",
    r"e-?gpu|oculink|thunderbolt(?: ?[345])?|tb[345]|usb ?4|razer core(?: x)?|external|desktop|tower",
)
_LAPTOP_LINES = any_of(
    r"(?:zen|vivo|expert|think|elite|pro|z|mate|magic|redmi|chrome|ultra|omni)book",
    r"zephyrus(?: (?:duo|[gms]1\d))?|(?:strix )?scar|strix g1\d|flow x1\d|tuf(?: gaming| dash)? [af]1\d",
    r"proart (?:px?1\d|studiobook)|(?:razer )?blade|razer(?= 1[3-8]\b)",
    r"legion(?! go)|loq|ideapad|yoga|thinkpad(?: [pxtelz]\d{1,3}[a-z]?)?(?: (?:extreme|carbon))?",
    r"omen|victus|envy|spectre|pavilion(?: gaming)?(?= 1\d)",
    r"(?:predator )?(?:helios|triton)(?: [357]00)?|nitro (?:v|[57]|1\d)|acer swift|aspire",
    r"alienware (?:[mx]?1\d[a-z]?(?: r\d| aurora| area-?51)?|area-?51m)|dell g(?:1[56]|[357])(?: \d{4})?",
    r"xps(?: 1\d)?(?: 9\d{3})?|(?:inspiron|latitude)(?: 1\d)?(?: \d{4})?",
    r"precision (?:3[45]|5[4-7]|7[5-7])\d\d|dell pro max 1\d",
    r"katana|raider|stealth|vector|cyborg|sword|prestige|msi (?:thin|creator|bravo|modern)",
    r"(?:titan|crosshair|pulse|aorus(?: master| elite)?|aero) x?1[4-8]x?|(?:titan )?g[efpstl][67]\d",
    r"gigabyte g[567]x?|surface (?:laptop|book)|galaxy ?book ?\d?|framework (?:laptop|1[236])|lg gram",
    r"xmg|clevo|tuxedo|eluktronics|schenker|sager|mechrevo|hasee|machenike|thunderobot|erazer",
    r"oryx|serval|adder ws|bonobo|gazelle",
    r"rog nuc(?: \d{3})?|atomman g7(?: (?:ti|pt))?",  # mini PCs with a laptop's GPU
)
_LAPTOP_MODEL = any_of(
    "pro|slim|thin|max|plus|ultra|neo|ai|hx|gaming|advanced|studio|transcend",
    r"\d{1,2}[a-z]?(?! ?[gt]b|\S?x)",
)
LAPTOPS = rf"{_LAPTOP_LINES}(?: {_LAPTOP_MODEL})*"
SCREEN = r"1[3-8](?:\.\d)?(?:[ -]?(?:inch(?:es)?|in\b|zoll)|\"|''|\?)"

SYSTEM_VERSION = (
    r"(?: (?:ventura|sonoma|sequoia|tahoe))?"
    r"(?: ?\d\d(?:\.\d+){0,2}(?![\w.]| ?[gtx]b?\b))?(?: (?:pro|home|lts|sonoma|sequoia|tahoe))?"
)

_SIZE = r"[\d.]+ ?[gm]i?b"
_CHIPSET = r"(?:[xz][2-8][79][09]|x99|b[3-8][56]0|h[3-8][17]0|a[356]20|w[67][89]0|[tw]rx[4589]0)"
_BOARD_WORD = "(?:aorus|gaming|tomahawk|elite|master|pro|plus|max|ultra|ax|hero|taichi|creator)"
# What a driver, a shop or a parts list adds. Several of these would otherwise read as a count or a card.
NOISE = any_of(
    # Slots, clocks and screens.
    r"pci-?e(?:xpress)? ?(?:gen ?)?[345](?:\.0)?(?: ?x ?\d{1,2})?|(?:pci-?e|gen ?[345]) ?x ?\d{1,2}",
    r"x16|x[48](?:/x[48])+|\d{1,2}(?:st|nd|rd|th)[ -]gen(?:eration)?|gen ?\d{1,2}",
    r"(?:at|in|on)(?: an?)? x(?:1|4|8|16)(?:/x\d+)*|x(?:1|4|8) (?:slots?|risers?|lanes?|mode|link)",
    r"(?:up to )?\d(?:\.\d+)? ?ghz|\d{2,3} ?hz|\d{3,4} ?mhz|(?:1920|2560|2880|3200|3440|3456|3840) ?x ?\d{4}",
    r"(?:1080|1200|1440|1600|2160)p|[2-5](?:\.\d)?k|wi-?fi ?(?:[67]e?)?",
    # Card makers' ranges.
    r"(?:ventus|windforce|shadow|inspire|gaming|suprim|liquid|twin|ichill|inno3d) (?:[23]x|x[234]?)",
    r"twin (?:edge|frozr)|(?:asus|palit|gainward|pny|verto) dual|(?:xc3|ftw3) ultra|game ?rock|gaming ?pro",
    r"(?:single|dual|triple|[123]x?)[ -](?:fans?|slots?|boot|bios|rank|monitors?)|lite hash rate",
    # Boards, drives, power supplies and timings.
    rf"{_CHIPSET}(?:[emi]|-[a-z]+)?(?: {_BOARD_WORD})*|am[45]|lga ?\d{{4}}",
    r"(?:rog )?(?:crosshair|maximus)(?: [xvi]+)?|pro ws|crucial [pt]\d+(?: plus)?",
    r"samsung \d{3}(?: (?:pro|evo|qvo|plus))*|9[789]0 (?:pro|evo)(?: plus)?|sn\d{3}x?",
    r"(?:corsair )?(?:rm|hx|ax)\d{3,4}[xie]|corsair \d{4}[dx]|80 ?(?:\+|plus)(?: [a-z]+)?",
    r"cl ?[1-5]\d|c[1-5]\d",
    # What tools print.
    r"64-?bit(?= [a-z])|x86 64|rev \d(?:\.\d)?|vmm: \w+|wave size: \d+|model [ab]\+?",
    r"compute units?|\d+ ?(?:cus?|eus|sms?|tops)",
    r"\d+ ?vcpus?|\d+ ?gbe|\d{2,4}[ -]bit|[$]\d+(?:\.\d\d)?|gtx(?= titan x\W*pascal)",
    # What the machine is not, and sizes that it does not have.
    r"(?:non|not|no)[ -](?:the |an? )?(?:ti|xtx?|super|gre|pro|max|ultra|laptop|mobile|lhr|k|x)",
    rf"{_SIZE} (?:usable|swap)|(?:up to|swap:?|shared gpu memory) {_SIZE}",
    # Prose. At the end of a name, `to`, `it` and `at` are slips for Ti and XT.
    r"i(?: have|'ve| got| am|'m| use| own| run)",
    r"(?:to|it|at)(?= (?!super|laptop|mobile|with|and)[a-z]{3})|at(?= \d+ ?[wm]| \d{4})",
)
# A clause with one of these, and no GPU maker's word, describes another part of the machine.
OTHER_PARTS = word_set(
    "psu supply case chassis cooler aio fans motherboard mobo mainboard monitor display screen mouse "
    "keyboard headset speakers"
)
# These makers sell laptops, and desktops or their parts too.
LAPTOP_BRANDS = word_set("razer predator")
# These imply several GPUs, without saying how many.
SEVERAL = r"hgx|dgx(?: station)?|nvl(?:36|72)|sli|crossfire|nvlink(?:ed)?|cluster"

# These begin a GPU's name. With those of the first set, a number that follows is a GPU's.
GPU_LINES = word_set(
    "geforce rtx gtx gt quadro tesla radeon rx instinct arc iris uhd jetson adreno mali ascend"
)
GPU_MAKERS = word_set("nvidia amd ati intel")
PROSE = word_set(
    "a an the my our with of in on for is has have having using running run runs plus only just each per "
    "all no got bought added currently rocking now also new used old refurbished pc computer machine system "
    "rig build box setup custom homelab home host node nodes server workstation cloud instance vm gpu gpus "
    "graphics card cards video cpu cpus processor processors from de"
)
CARD_MAKERS = word_set(
    "asus msi gigabyte evga zotac pny palit gainward sapphire xfx powercolor asrock inno3d galax kfa2 "
    "colorful yeston sparkle gunnir maxsun manli biostar"
)
_SHOP_AND_TOOL_WORDS = word_set(
    "open star region intro desk team half spare mine riser system76 aws ec2 gcp google azure oracle lambda "
    "runpod colab kaggle chip soc apu socket sockets core cores integrated igpu dgpu discrete dedicated "
    "edition generation series design corporation inc base model specs apple amd intel nvidia ati qualcomm "
    "broadcom rockchip arm ampere valve raspberry snapdragon oryon rog acer dell hp lenovo alienware "
    "samsung supermicro framework gmktec minisforum bosgame radxa corsair kingston crucial skill gskill "
    "teamgroup vengeance trident fury wd seagate strix tuf gaming ventus suprim trio aorus eagle windforce "
    "pulse nitro hellhound devil red merc qick swft speedster phantom challenger steel legend taichi "
    "trinity amp airo solid astral prime proart aero predator bifrost jetstream ghost igame vulcan reaper "
    "fighter pure mercury quicksilver vanguard master elite xtreme turbo blower liquid slim white black "
    "silver gray grey space midnight starlight rgb oc founders founder fe reference ftw3 xc3 xc lhr eco "
    "modded modified mod developer dev kit tensor accelerator oam data center datacenter vf grid bridge "
    "radv cuda rocm vulkan metal sse2 opengl engine neural ecc reg registered xmp expo oled ips qhd wqxga "
    "wuxga fhd retina early mid late psu tdp tgp power limit limited capped undervolted overclocked stock "
    "motherboard mobo ai razer gamer argb ready retail hdmi dp displayport dlss boost speed architecture "
    "rdna os kernel installed name number performance efficiency identifier mrdimm off usb"
)
# Words that mean nothing to a prediction.
PLAIN_WORDS = PROSE | CARD_MAKERS | _SHOP_AND_TOOL_WORDS
# Microarchitectures and driver codes, which tools print beside a name.
CODE = (
    r"gfx\w+|navi\d*|polaris\d+|vega\d\d|dg2|bmg|g\d\d|gt[12]|(?:zn|bd)ver\d|zen\d?|[a-z]+(?:lake|bridge|rapids)"
    r"|lake|haswell|broadwell|westmere|avx\d*|client|gddr\d?x?|ddr[67]x?|hbm\d?e?|x1[ep]\w*"
)

# A word that is one slip from any of these is a correction or a question.
SUFFIX_WORDS = word_set("ti xt xtx gre super tisuper ada max pro ultra nx sff nvl sxm pcie")
TELLING_WORDS = (
    SUFFIX_WORDS
    | GPU_LINES
    | word_set("dual double triple quad")
    | word_set(
        "laptop mobile notebook desktop egpu blackwell titan jetson orin nano xavier thor vega gaudi ryzen "
        "epyc xeon threadripper core macbook air mini studio imac mac neo spark strix halo steam deck "
        "framework zephyrus scar legion razer blade omen victus predator helios alienware thinkpad ideapad "
        "zenbook vivobook zbook katana raider stealth vector cyborg nitro tuf loq xps ram vram ddr ssd nvme "
        "windows"
    )
)

# The telling words of a few other languages.
TRANSLATIONS = {
    "GB": "гб",  # noqa: RUF001
    "TB": "тб",
    "RAM": "озу|оперативн\\w+|内存|記憶體|メモリー?|arbeitsspeicher",
    "VRAM": "显存|顯存|видеопамят\\w",
    "laptop": "ноутбук\\w*|笔记本|筆電|ノート(?:pc|パソコン)?|노트북|port[aá]til|portatile"
    "|portable(?! (?:ssd|drive|monitor))",
    "GPU": "видеокарт\\w|显卡|grafikkarte",
    "two": "две|два|双卡|两张|zwei|deux|dos|due(?! to)|dois|duas",
    "three": "три|三卡|drei|trois|tres",
    "four": "четыре|四卡|vier|quatre|cuatro",
    "with": "mit|avec|con",
    "and": "und",
}
