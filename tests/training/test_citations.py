"""Which runs an answer may show as evidence."""

import dataclasses
import datetime
import json
from pathlib import Path

import pytest
from stores import RECEIVED, SETUP, accepted, run

from tokcast.models.artifact import Artifact
from tokcast.models.engines import ENGINES
from tokcast.models.predictor import Predictor
from tokcast.models.speed.evidence import STORED_KEY_FIELDS, SUBMISSION_CREDIT, RunIndex, RunKey
from tokcast.training.data.corpus_files import shipped_corpus
from tokcast.training.data.dataset import resolve_rows
from tokcast.training.fit.citations import citing

ADVERT = "CHEAP GPUS AT shop.example"
CONFIG = {
    "model_type": "llama",
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 8,
    "num_attention_heads": 32,
    "vocab_size": 32000,
}
FALSE_EVIDENCE = Path(__file__).parents[1] / "fixtures" / "false-submissions" / "false-evidence.json"


def with_runs(predictor, stored):
    """Through the files, as a server loads it."""
    artifact = dataclasses.replace(predictor.artifact, runs=RunIndex(stored), stored_version=None)
    return Predictor(Artifact.from_files(artifact.to_files()))


def stored_for(predictor, measurements):
    rows, _ = resolve_rows(measurements, predictor.catalogue, predictor.artifact.newest_software)
    assert all(row.case for row in rows)
    bare = dataclasses.replace(predictor.artifact, runs=RunIndex({"credits": [], "runs": []}))
    return citing(bare, rows, predictor.catalogue).runs.stored


def cited(predictor, *bodies):
    """These are imported, so that no limit on keys leaves them out first."""
    return stored_for(predictor, [each.for_fit() for each in accepted(bodies, None)])


@pytest.mark.parametrize(
    "fields",
    [
        *({"bandwidth_gbs": 1100}, {"fp16_tflops": 400}, {"power_limit_w": 350}, {"power_limit_w": 600}),
        *({"device_memory_gb": 96}, {"usable_memory_gb": 20}, {"bpw": 5.2}, {"model_bytes": 3_400_000_000}),
        *({"params_b": 8}, {"active_params_b": 1}, {"hf_config": CONFIG}, {"model": ADVERT, "params_b": 7}),
        *({"engine": ADVERT}, {"device": ADVERT, "bandwidth_gbs": 900, "device_memory_gb": 24}),
        *({"ubatch": 4}, {"gpu_layers": 8, "ram_bandwidth_gbs": 900}, {"device": "7950X", "threads": 1}),
        *({"device": "M4 Max", "device_memory_gb": 512}, {"engine": "vllm", "quant": "AWQ", "eager": True}),
    ],
    ids=str,
)
def test_a_run_that_is_not_what_it_would_be_shown_as_is_not_cited(fields, predictor):
    assert cited(predictor, run(**fields))["runs"] == []


@pytest.mark.parametrize(
    "fields",
    [
        *({}, {"model_bytes": 3_825_065_984, "params_b": 6.74, "device_memory_gb": 23.6}, {"gpu_layers": 99}),
        *({"power_limit_w": 450}, {"device": "2x 3090"}, {"device": "3090 + 3060 12GB"}, {"gpu_layers": 8}),
        *({"device": "M4 Max 64GB"}, {"device": "7950X"}, {"depth": 2000, "batch": 4}),
    ],
    ids=str,
)
def test_a_stock_run_is_cited(fields, predictor):
    body = run(**fields)
    (shown,) = with_runs(predictor, cited(predictor, body)).predict(SETUP | fields).evidence.runs
    assert shown.decode_tps == pytest.approx(body["measured"]["decode_tps"], abs=0.01)


def test_a_cited_run_has_none_of_its_senders_words(predictor):
    words = dict.fromkeys(("contributor", "machine", "note", "model_path", "engine_version"), ADVERT)
    body = run(
        model="TheBloke/Llama-2-7B-GGUF", device="NVIDIA GeForce RTX 4090", engine="LLAMA.CPP", **words
    )
    (shown,) = with_runs(predictor, cited(predictor, body)).predict(SETUP).evidence.runs
    texts = {value for value in dataclasses.astuple(shown) if isinstance(value, str)}
    assert texts == {*SETUP.values(), "llama.cpp", "cuda", SUBMISSION_CREDIT}


def test_no_date_is_later_than_the_run_arrived(predictor):
    def date(measurement):
        return with_runs(predictor, stored_for(predictor, [measurement])).predict(SETUP).evidence.runs[0].date

    (each,) = accepted([run()])
    days = (RECEIVED, RECEIVED + datetime.timedelta(1))
    dated = [each._replace(measurement=each.measurement.replace(date=day)).for_fit() for day in days]
    assert list(map(date, dated)) == [RECEIVED.isoformat(), None]
    assert date(each.measurement.replace(source="an own corpus", date=datetime.date(2999, 1, 1))) is None


def test_imported_false_evidence_is_not_cited(predictor):
    assert cited(predictor, *json.loads(FALSE_EVIDENCE.read_text())["requests"])["runs"] == []


def test_an_earlier_releases_predictor_shows_the_corpus_and_no_submission(predictor):
    """Its files do not say which runs were overridden."""
    old, new = predictor.artifact.runs.stored, cited(predictor, run(0.01, model="qwen3-14b", depth=777))
    submission = [*new["runs"][0][:-1], len(old["credits"])]
    stored = {"credits": [*old["credits"], *new["credits"]], "runs": [*old["runs"], submission]}
    request = SETUP | {"model": "qwen3-14b", "depth": 777}
    assert with_runs(predictor, stored | {"vetted": True}).predict(request).evidence.runs[0].decode_tps < 2
    assert with_runs(predictor, stored).predict(request).evidence == predictor.predict(request).evidence


def test_the_corpus_is_shown_under_catalogue_names_only(predictor):
    index, catalogue = predictor.artifact.runs, predictor.catalogue
    odd = [row for row in index.stored["runs"] if row[1] not in catalogue.models or row[3] not in ENGINES]
    shown = [each for row in odd for each in index.nearest(RunKey(*row[:STORED_KEY_FIELDS])).runs]
    assert shown
    assert all(each.model in catalogue.models and each.engine in ENGINES for each in shown)


def test_a_capped_run_of_the_corpus_is_not_cited_as_a_stock_one(predictor):
    run = next(m for m in shipped_corpus() if m.setup.power_limit_w == 100 and m.measured.decode_tps)
    rows, _ = resolve_rows(
        [run, run.replace(setup=run.setup.replace(power_limit_w=None))], predictor.catalogue
    )
    before = len(predictor.artifact.runs.stored["runs"])
    after = [len(citing(predictor.artifact, [row], predictor.catalogue).runs.stored["runs"]) for row in rows]
    assert after == [before, before + 1]
