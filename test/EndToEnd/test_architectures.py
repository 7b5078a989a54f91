"""A slice of the sweep in tools/benchmarks."""

import sys

from support import ROOT, call


def test_windows_experts_and_depthwise_convolutions():
    sweep = ROOT / "tools/benchmarks/architectures.py"
    result = call(sys.executable, sweep, "swin", "mixtral", "timm/test_efficientnet")
    assert "3 of 3 exportable architectures passed" in result.stdout, result.stdout + result.stderr
