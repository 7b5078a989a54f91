import os
import sys
from pathlib import Path

import lit.formats

build = Path(lit_config.params["build"])
config.name = "symshape"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["EndToEnd", "Inputs"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = str(build / "test")
config.substitutions.append(("%build", str(build)))
config.substitutions.append(("%cc", lit_config.params["cc"]))
include = Path(__file__).parents[1] / "include"
link = f"-I{include} -L{build}/lib -Wl,-rpath,{build}/lib"
asan = lit_config.params.get("asan", "")
config.substitutions.append(("%preload", f"env LD_PRELOAD={asan}"))
if asan:
    link += f" -fsanitize=address,undefined -shared-libsan -Wl,-rpath,{Path(asan).parent}"
config.substitutions.append(("%link", link))
config.substitutions.append(("%python", sys.executable))
libraries = Path(lit_config.params["llvm_tools"]).parent / "lib"
runner_utils = f"-L{libraries} -Wl,-rpath,{libraries} -lmlir_c_runner_utils"
config.substitutions.append(("%runner_utils", runner_utils))
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), lit_config.params["llvm_tools"], os.environ["PATH"]]
)
