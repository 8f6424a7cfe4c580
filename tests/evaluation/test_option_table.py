"""`eval` shows the value of every option that a method ran with."""

import functools

import numpy as np
import pytest

import fastta
from fastta.evaluation.option_table import option_table
from fastta.methods.factory import option_names
from fastta.methods.registry import PRESETS
from tests.methods.own import Running

PLAIN_VIEWS = {"views": 1, "augmix": False, "seed": 0}


class Fussy(Running):
    def __init__(self, text, *, logit_scale, length, rate=0.1, sizes=(1, 2), tag="v1.0"):
        super().__init__(text, logit_scale=logit_scale, rate=rate)


@pytest.mark.parametrize("name", [name for name in PRESETS if PRESETS[name].tuning is None])
def test_a_built_in_method_reports_each_of_its_options(arrays, name):
    (row,) = fastta.evaluate(arrays | {"logit_scale": 50}, name, streams="first:9", seeds=1).rows
    assert option_names(name) <= row["options"].keys()
    assert row["options"].get("logit_scale", 50) == 50


def test_a_users_method_reports_its_defaults_and_what_was_filled_in(arrays):
    method = functools.partial(Fussy, rate=0.5)
    results = fastta.evaluate(arrays | {"logit_scale": 50}, method, seeds=1)
    own = {"logit_scale": 50, "length": 120, "rate": 0.5, "sizes": "(1, 2)", "tag": "v1.0"}
    assert results.rows[0]["options"] == own | PLAIN_VIEWS
    assert "sizes='(1, 2)'" in str(results)
    assert "tag=v1.0" in str(results)


def test_values_that_vary_are_shown_with_their_data_set_or_stream(archive, arrays, tmp_path):
    np.savez(tmp_path / "dtd.npz", **arrays)
    data = [f"pets={archive}", f"dtd={tmp_path / 'dtd.npz'}"]
    results = fastta.evaluate(data, "tda,onzeta", streams="given,first:9", seeds=1)
    (_, place, shared), *others = option_table(results.rows).cells
    assert place == "all"
    assert "alpha=2" in shared.split()
    assert others == [
        ["tda", "pets", "beta=7"],
        ["tda", "dtd", "beta=3"],
        ["onzeta", "all", "augmix=false logit_scale=100 seed=0 views=1"],
        ["onzeta", "pets (given), dtd (given)", "length=120"],
        ["onzeta", "pets (first:9), dtd (first:9)", "length=9"],
    ]
    assert "beta=7" in str(results)
    for suffix in ("md", "html", "tex"):
        results.save(tmp_path / f"out.{suffix}")
        assert "beta=7" in (tmp_path / f"out.{suffix}").read_text(encoding="utf-8")
