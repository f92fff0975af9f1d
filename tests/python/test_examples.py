"""The Python examples of the manual run as they are written, and print what they show."""

import re

import pytest

from libraries import ON_GPU, need
from oracles import ROOT

EXAMPLES = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    for number, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
]


@pytest.mark.parametrize("script", EXAMPLES)
def test_an_example(script, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    if "cuda" in script and not ON_GPU:
        pytest.skip("needs a GPU")
    for name in re.findall(r"^import (torch|jax)", script, re.M):
        need(name)
    # A comment after print() is what it prints, and every example must show something.
    shown = re.findall(r"^ *print.*  # (.*)", script, re.M)
    assert shown
    exec(script, {})
    assert capsys.readouterr().out.splitlines() == shown
