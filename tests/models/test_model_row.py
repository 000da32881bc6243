import csv
import json
from pathlib import Path

import pytest

from tokcast.models.catalogue import DATA_DIR, ModelShape, entry_from_row
from tokcast.models.model_row import main


def test_the_line_reads_back_as_an_entry(tmp_path, capsys):
    config = json.loads((Path(__file__).parent / "hf_configs.json").read_text())["gemma-2-9b"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    main(["zorb-9b", str(tmp_path)])
    header = (DATA_DIR / "models.csv").read_text(encoding="utf-8").splitlines()[0]
    shape = entry_from_row(ModelShape, next(csv.DictReader([header, capsys.readouterr().out])))
    assert (shape.id, shape.swa_layers, shape.tied_embeddings) == ("zorb-9b", 21, True)
    assert shape.params_b == pytest.approx(9.24, abs=0.01)


def test_a_name_that_is_no_file_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["zorb-9b", "nothing-here"])
    assert "nothing-here" in capsys.readouterr().err
