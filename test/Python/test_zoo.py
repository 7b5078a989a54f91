"""Each workload through both routes, against eager PyTorch."""

import pytest
import torch
from torch.testing import assert_close

import symshape
import zoo


@pytest.mark.parametrize("name", zoo.WORKLOADS)
def test_compile(name):
    workload = zoo.WORKLOADS[name]
    module = workload.module()
    model = symshape.compile(module, workload.inputs(), dynamic_shapes=workload.dynamic_shapes)
    for sizes in workload.cases:
        inputs = workload.inputs(sizes)
        assert_close(model(*inputs), module(*inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", zoo.WORKLOADS)
def test_backend(name, all_shapes):
    workload = zoo.WORKLOADS[name]
    module = workload.module()
    compiled = torch.compile(module, backend="symshape", dynamic=True)
    cases = [workload.inputs(sizes) for sizes in (*workload.cases, *workload.edges)]
    # Dynamo traces again for each size of 0 or 1, which takes most of the time.
    ordinary = [case for case in cases[1:] if min(min(x.shape) for x in case) > 1]
    for inputs in cases if all_shapes else (cases[0], *ordinary):
        assert_close(compiled(*inputs), module(*inputs), rtol=1e-4, atol=1e-4)
