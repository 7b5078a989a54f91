//===- Plugin.cpp - The dialect and passes, for a stock mlir-opt ----------===//

#include "symshape/Pipelines/Pipelines.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "SymShape", SYMSHAPE_VERSION,
          [](DialectRegistry *registry) {
            registry->insert<symshape::SymShapeDialect>();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "SymShape", SYMSHAPE_VERSION,
          symshape::registerPasses};
}
