import re
import runpy
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.parametrize("is_predictable", [True, False])
def test_item2vec_predicts_only_what_the_histories_imply(is_predictable, tmp_path, capsys):
    """A session has items of one category. A last item that is unique to its user must never be found."""
    random, lines = np.random.default_rng(0), []
    for user in range(600):
        items = (10 * (user % 30) + random.permutation(10)[:6]).tolist()
        lines.append(" ".join(map(str, [user, *items, *([] if is_predictable else [f"new{user}"])])))
    (tmp_path / "sessions.txt").write_text("\n".join(lines))
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "item2vec.py")
    example["main"]([str(tmp_path / "sessions.txt"), "--topn", "5"])
    popularity, item2vec = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert popularity < 10 and item2vec > 90 if is_predictable else popularity == item2vec == 0
