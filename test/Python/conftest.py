import sys
from pathlib import Path

import pytest
import torch

# The zoo is shared with the end-to-end tests.
sys.path.append(str(Path(__file__).parents[1] / "EndToEnd"))


@pytest.fixture(autouse=True)
def fresh_start(tmp_path, monkeypatch):
    monkeypatch.setenv("SYMSHAPE_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def pytest_addoption(parser):
    parser.addoption("--all-shapes", action="store_true", help="give the backend sizes 0 and 1 too")


@pytest.fixture
def all_shapes(request):
    return request.config.option.all_shapes
