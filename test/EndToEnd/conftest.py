import ctypes
import os
from pathlib import Path

import pytest

from support import BUILD, CACHE, NEWER_VULKAN, Target, enable_validation

FLAGS = {
    "cpu": "--target=cpu",
    "baseline": "--cpu=x86-64",
    "vulkan": "--target=vulkan",
    "cuda": "--target=cuda",
}
SKIPPED = 77


def pytest_addoption(parser):
    # Two builds of Mesa cannot share a process.
    parser.addoption("--newer-vulkan", action="store_true", help="use conda-forge's lavapipe")


def pytest_configure(config):
    prefix = NEWER_VULKAN if config.option.newer_vulkan else Path("/usr")
    driver = next((prefix / "share/vulkan/icd.d").glob("lvp_icd*.json"), None)
    if driver is None:
        pytest.exit(f"there is no lavapipe in {prefix}", SKIPPED)
    os.environ["VK_ICD_FILENAMES"] = str(driver)
    enable_validation(config.option.newer_vulkan)
    os.environ["MESA_SHADER_CACHE_DIR"] = str(CACHE / "shaders")
    # CUDA is always the mock, in this process and in its children.
    paths = [str(BUILD / "test/mock"), os.environ.get("LD_LIBRARY_PATH")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, paths))
    ctypes.CDLL(str(BUILD / "test/mock/libcuda.so.1"))


@pytest.fixture(autouse=True)
def silent_validation_layer(capfd):
    yield
    printed = "".join(capfd.readouterr())
    assert "Validation" not in printed, printed


@pytest.fixture(params=FLAGS)
def target(request, tmp_path):
    if request.param == "baseline" and os.uname().machine != "x86_64":
        pytest.skip("only x86 has levels")
    return Target(FLAGS[request.param], tmp_path)
