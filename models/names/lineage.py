"""What a model's name does not say: which base a renamed model is built on, and what a bare family means.

These tables are model-labelled, and every use of one is reported as an assumption.
"""

from tokcast._released import serve_old_names
from tokcast.models.names.text import word_set

_R1_QWEN_DISTILLS = "deepseek-r1-distill-qwen- qwen2.5-7b qwen2.5-14b qwen2.5-32b"

# A brand's words, and the bases that it is built on. A base that ends in a dash stands for every id that
# starts so. The name's size picks among them, and a name with no size means the first whole id.
BASES = {
    # Releases that their own makers built on an earlier shape.
    "deepseek r 1": f"{_R1_QWEN_DISTILLS} qwen3-8b llama-3.1-8b llama-3.3-70b",
    "distill qwen": _R1_QWEN_DISTILLS,
    "deepseek 14b": "qwen2.5-14b",
    "deepseek 32b": "qwen2.5-32b",
    "deepseek 70b": "llama-3.3-70b",
    "ring flash 2": "ling-flash-2.0",
    "ring mini 2": "ling-mini-2.0",
    "voxtral small": "mistral-small-3-24b",
    "deepseek v 3.1": "deepseek-v3",
    "deepseek coder v 2": "deepseek-v2 deepseek-v2-lite",
    "deepseek math": "deepseek-llm-7b",
    "qwq": "qwen2.5-32b",
    "qwen 3 coder flash": "qwen3-coder-30b-a3b",
    "qwen 3.8 flash": "qwen3.8-flash-next",
    "qvq": "qwen2.5-vl-72b",
    "qwen 2.5.1": "qwen2.5-",
    "qwen agentworld": "qwen3.5-",
    "devstral": "mistral-small-3-24b",
    "devstral small 2505": "mistral-small-3-24b",
    "devstral small 2507": "mistral-small-3-24b",
    "magistral": "mistral-small-3-24b",
    "magistral small 1": "mistral-small-3-24b",
    "magistral small 1.1": "mistral-small-3-24b",
    "magistral small 1.2": "mistral-small-3-24b",
    "nemo 12b": "mistral-nemo-12b",
    "mn 12b": "mistral-nemo-12b",
    "oss 20b": "gpt-oss-20b",
    "oss 120b": "gpt-oss-120b",
    "mathstral": "mistral-7b-v0.3",
    "pixtral": "mistral-nemo-12b mistral-large-2-123b",
    "mistral small 3.1": "mistral-small-3-24b",
    "mistral small 2409": "codestral-22b",
    "mistral small instruct 2409": "codestral-22b",
    "mistral small 22b": "codestral-22b",
    "codegemma": "gemma-7b gemma-2b",
    "gemma 1": "gemma-7b gemma-2b",
    "gemma 1.1": "gemma-7b gemma-2b",
    "medgemma": "gemma-3-",
    "medgemma 1.5": "gemma-3-",
    "translategemma": "gemma-3-",
    "functiongemma": "gemma-3-270m",
    "shieldgemma": "gemma-2-",
    "llama guard 3": "llama-3.1-8b llama-3.2-",
    "granite 3.1": "granite-3-8b granite-3-",
    "granite 3.2": "granite-3-8b granite-3-",
    "aya expanse": "command-r-32b",
    "glm z 1": "glm-4-",
    "glm 4.1": "glm-4-",
    "glm 4.5 vision": "glm-4.5-air",
    "glm 4.6 vision": "glm-4.5-air",
    "glm 4.6 vision flash": "glm-4-9b",
    "codegeex 4": "glm-4-9b",
    "kimi k 2 thinking": "kimi-k2.5",  # in INT4 and with a longer context, unlike K2 itself
    "kimi dev": "qwen2.5-72b",
    "minimax m 2.1": "minimax-m2",
    "nemotron cascade 2": "nemotron-3-nano-30b-a3b",
    "nemotron super": "llama-3.3-nemotron-super-49b",
    "nemotron 49b": "llama-3.3-nemotron-super-49b",
    "nemotron 70b": "llama-3.1-70b",
    "openreasoning nemotron": "qwen2.5-",
    "acereason": "qwen2.5-",
    "exaone deep": "exaone-3.5-",
    "jamba reasoning": "jamba2-3b",
    "jamba 1.5": "jamba-mini-52b",
    "yi 1.5": "yi-",
    "internlm 2.5": "internlm2-",
    "olmo 3.1": "olmo-3-",
    "stable code": "stablelm-3b",
    # Fine-tunes that dropped their base's name.
    "hermes 2": "mistral-7b-v0.1 llama-3- solar- yi-",
    "hermes 3": "llama-3.1-8b llama-3.1- llama-3.2-",
    "hermes 4": "qwen3-14b llama-3.1-",
    "hermes 4.3": "seed-oss-36b",
    "openhermes": "mistral-7b-v0.1",
    "zephyr": "mistral-7b-v0.1",
    "openchat": "mistral-7b-v0.1 llama-3-8b",
    "starling": "mistral-7b-v0.1",
    "neural chat": "mistral-7b-v0.1",
    "dolphin 3": "llama-3.1-8b",
    "tulu 3": "llama-3.1-8b llama-3.1-",
    "vicuna": "llama-2-7b llama-2- llama-1-",
    "llava": "llama-2-7b llama-2- yi-34b",
    "wizardlm 2": "mistral-7b-v0.1 mixtral-8x22b",
    "mythomax": "llama-2-13b",
    "miqu": "llama-2-70b",
    "cydonia": "mistral-small-3-24b codestral-22b",
    "magnum": "qwen2.5-72b mistral-nemo-12b codestral-22b mistral-large-2-123b gemma-2-9b gemma-2-27b",
    "anubis 70b": "llama-3.3-70b",
    "behemoth 123b": "mistral-large-2-123b",
    "behemoth x 123b": "mistral-large-2-123b",
    "fimbulvetr": "solar-10.7b",
    "openhands lm": "qwen2.5-coder-",
    "ui tars 1.5": "qwen2.5-vl-",
    "rocinante": "mistral-nemo-12b",
    "wayfarer": "mistral-nemo-12b llama-3.3-70b",
    "athene": "qwen2.5-72b llama-3-70b",
    "cogito": "llama-3.1-8b llama-3.2- llama-3.1- qwen2.5-",
    "deepcoder": "qwen2.5-14b deepseek-r1-distill-qwen-",
    "deepscaler": "deepseek-r1-distill-qwen-1.5b",
    "openthinker": "qwen2.5-7b qwen2.5-",
    "vibethinker": "qwen2.5-",
    "olympiccoder": "qwen2.5-coder-",
    "nouscoder": "qwen3-",
    "qvikhr": "qwen3- qwen2.5-",
    "unphi 4": "phi-4",
    "jan nano": "qwen3-4b",
    "jan v": "qwen3-",
    "jan code": "qwen3-",
    "sera": "qwen3-",
    "tongyi deepresearch": "qwen3-30b-a3b",
    "bonsai": "qwen3- qwen3.6-27b",
    "ornith": "qwen3.5-",
    "ornith 1": "qwen3.5-",
    "ornith 1.5": "qwen3.5-",
    "fara": "qwen2.5-vl-7b",
    "fara 1.5": "qwen3.5-",
    "tess 4": "qwen3.6- qwen3.5-",
    "carnice": "qwen3.6- qwen3.5-",
    "qwythos": "qwen3.5-",
    "omnicoder": "qwen3.5-",
    "copaw": "qwen3.5-",
    "kat coder v 2.5": "qwen3.5-35b-a3b",
    # llama.cpp's architectures, which llama-bench prints in place of a name.
    "llama": "mixtral- codellama-",
    "qwen 2": "qwen2.5-",
    "qwen 2 moe": "qwen1.5-moe-",
    "deepseek 2": "deepseek-v3 glm-4.7-flash",
    "glm 4 moe": "glm-4.5-air glm-4.7",
    "mistral 3": "ministral-3-",
    "phi 3 3b": "phi-3-mini",
    "granitehybrid": "granite-4.0-h-",
    "granitemoe": "granite-3-",
    "cohere 2": "command-r7b command-a-111b",
}

# Brands whose bases hold only for the versions listed above, since a maker may change base with the next.
ONE_GENERATION = word_set("qwq qvq magistral mathstral pixtral medgemma translategemma ornith fara bonsai")

# Other spellings of a family's word.
SPELLINGS = {
    "gptoss": ("gpt", "oss"),
    "gptj": ("gpt", "j"),
    "gptneox": ("gpt", "neox"),
    "vlmoe": ("vl", "moe"),
    "metallama": ("llama",),
}
JOINED = {("code", "llama"), ("tiny", "llama"), ("deep", "seek"), ("smol", "lm"), ("star", "coder")}

# What a name with no size means: the family's best known model.
USUAL = (
    *("llama-2-7b", "llama-3-8b", "llama-3.1-8b", "llama-3.2-3b", "llama-4-scout-17b-16e", "codellama-7b"),
    *("mistral-7b-v0.3", "mistral-small-3-24b", "mistral-large-2-123b", "mixtral-8x7b", "ministral-3-8b"),
    *("qwen2-7b", "qwen2.5-7b", "qwen2.5-coder-7b", "qwen2.5-vl-7b", "qwen3-8b", "qwen3-vl-8b"),
    *("qwen3-coder-30b-a3b", "qwen3.5-9b", "qwen3.6-35b-a3b", "gemma-2-9b", "gemma-3-4b", "gemma-3n-e4b"),
    *("gemma-4-e4b", "phi-3-mini", "phi-3.5-mini", "gpt-oss-20b", "deepseek-coder-1.3b", "glm-4-9b"),
    *("granite-3-8b", "granite-4.0-micro", "smollm-1.7b", "olmo-2-7b", "olmo-3-7b", "falcon3-7b", "yi-6b"),
    *("starcoder2-3b", "internlm2-7b", "exaone-3.5-7.8b", "nemotron-3-nano-30b-a3b", "command-r-32b"),
    "devstral-small-2-24b",
)

# Words that tell a family's models apart, so that a name with no size must agree on them.
TIERS = word_set(
    "nano micro tiny mini small medium large xs lite air flash pro plus max ultra super turbo next moe "
    "lightning scout maverick behemoth omni multimodal audio image video ocr tts embedding mamba"
)
# Words that make another product of a model, and often leave its size alone.
USES = word_set("code coder vl vision")
# Models that turn a text into a vector, and have no decode speed.
EMBEDDERS = word_set("embed embedding embeddings embeddinggemma bge minilm gte mpnet paraphrase")
# Small networks that draft tokens for the model that their name mentions.
DRAFTERS = word_set("dflash eagle medusa speculator draft drafter")
# Words that mean another network than the base that the name mentions.
OTHER_NETWORKS = ("pruned", "upscaled", "t 5 gemma", "gemma 4 n")
# Models that fine-tunes learn from, and name after their own base.
TEACHERS = word_set("claude opus sonnet gemini gpt deepseek glm kimi minimax")
# Words that join the names of two models.
LINKS = word_set("vs versus or")
# Words that say how the same weights were packaged, or by whom.
PACKAGING = word_set(
    "hf gguf ggml model latest v dynamic moe dense quantized imatrix mtp meta ai org kv bartowski unsloth"
)
CHAT = word_set("instruct inst it chat")
# With those, the words that say how a model was trained, which leaves its shape alone.
PLAIN = PACKAGING | CHAT | word_set("base pt thinking think reasoning qat text preview")
# Words for a fine-tune that may follow even a name with no size.
TUNINGS = word_set("uncensored abliterated heretic dolphin plus distill distilled rl sft dpo ft rp free")

serve_old_names(__name__)
