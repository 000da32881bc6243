import random
import statistics

import pytest

from tokcast.models.catalogue import shipped_catalogue
from tokcast.models.catalogue.estimated_shape import shape_from_params
from tokcast.models.errors import InputError


def test_the_whole_range_gives_a_consistent_shape():
    generator = random.Random(0)
    pairs = [sorted(10 ** generator.uniform(-3, 4.3) for _ in range(2)) for _ in range(500)]
    for active_b, params_b in [*pairs, *([b, b] for b, _ in pairs), (0.001, 20_000), (20_000, 20_000)]:
        shape = shape_from_params(params_b, active_b)
        assert (shape.params_b, shape.active_params_b, shape.basis) == (params_b, active_b, "estimated")
        assert shape.heads % shape.kv_heads == 0
        assert shape.vocab * shape.hidden * (1 if shape.tied_embeddings else 2) < active_b * 1e9
        assert bool(shape.experts) == (active_b < params_b)
        if shape.experts:
            idle_b = shape.routed_expert_params_b * (1 - shape.experts_active / shape.experts)
            assert params_b - idle_b == pytest.approx(active_b, rel=1e-6)
            assert shape.routed_expert_params_b < params_b


def test_dimensions_never_shrink_as_the_model_grows():
    shapes = [shape_from_params(0.001 * 1.05**step) for step in range(344)]
    for dimension in ("layers", "hidden", "kv_elems_per_token"):
        values = [getattr(shape, dimension) for shape in shapes]
        assert values == sorted(values), dimension


def test_it_resembles_real_dense_models():
    real = [
        s for s in shipped_catalogue().models.values() if not s.experts and s.full_attn_layers == s.layers
    ]
    for dimension in ("layers", "hidden", "kv_elems_per_token"):
        ratios = [getattr(shape_from_params(s.params_b), dimension) / getattr(s, dimension) for s in real]
        assert statistics.median(ratios) == pytest.approx(1, abs=0.15), dimension


@pytest.mark.parametrize(("counts", "field"), [((8, 9), "active_params_b"), ((float("nan"),), "params_b")])
def test_impossible_counts_name_their_field(counts, field):
    with pytest.raises(InputError) as caught:
        shape_from_params(*counts)
    assert caught.value.problems[0].field == field
