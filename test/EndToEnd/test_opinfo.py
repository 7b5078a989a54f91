"""A slice of PyTorch's operator samples. `opinfo.py` runs them all."""

import pytest

import opinfo

F = "nn.functional."
SLICE = {
    "float32": f"""as_strided cdist diag_embed einsum kron linspace nan_to_num rot90 {F}pdist
        unfold var_mean {F}adaptive_max_pool2d {F}avg_pool3d {F}bilinear {F}conv_transpose2d
        {F}cross_entropy {F}grid_sample {F}interpolate.trilinear {F}max_unpool2d
        {F}conv1d {F}pad.circular {F}pixel_unshuffle""",
    "float64": f"asinh {F}gelu {F}embedding_bag",
    "float16": f"remainder {F}conv2d native_layer_norm",
    "bfloat16": f"logsumexp {F}group_norm",
    "int64": "pow cummin block_diag",
    "uint8": f"bitwise_right_shift {F}pairwise_distance",
    "bool": "roll diagonal_scatter",
}


@pytest.mark.parametrize(
    ("name", "dtype", "device"),
    [
        (name, dtype, device)
        for dtype, names in SLICE.items()
        for name in names.split()
        # The two GPU targets share their kernels, and differ in how they lower each dtype.
        for device in ("cpu", "vulkan", *([] if dtype == "float32" else ["cuda"]))
    ],
)
def test_sample(name, dtype, device):
    programs, _ = opinfo.get_programs(name, dtype, count=1)
    assert programs
    for program in programs:
        assert opinfo.check(program, dtype, f"--target={device}") == ("passed", "")
