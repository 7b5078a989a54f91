//===- Import.cpp - Reads programs saved by torch.export ------------------===//

#include "symshape/Import/Import.h"

#include "GraphImporter.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace symshape {

/// `None` is left out, since there is no data to give for it.
static void returnResults(func::FuncOp function, TensorBuilder &builder,
                          const Datum::List &results) {
  SmallVector<Value> values;
  SmallVector<unsigned> unsignedResults;
  for (const Datum &result : results) {
    if (const auto *tensor = result.getIf<Tensor>()) {
      if (tensor->dtype == DType::UInt8)
        unsignedResults.push_back(values.size());
      values.push_back(tensor->value);
    } else if (const auto *expr = result.getIf<Expr>()) {
      values.push_back(builder.build(*expr));
    } else if (const auto *real = result.getIf<double>()) {
      values.push_back(builder.full({}, *real, DType::Float64).value);
    } else if (!result.isNone()) {
      builder.fail() << "an output must be a tensor or a number";
    }
  }
  func::ReturnOp::create(builder.builder, values);
  function.setType(builder.builder.getFunctionType(function.getArgumentTypes(),
                                                   ValueRange(values)));
  for (unsigned number : unsignedResults)
    function.setResultAttr(number, kUnsignedAttr,
                           builder.builder.getUnitAttr());
}

OwningOpRef<ModuleOp> importExportedProgram(llvm::MemoryBufferRef file,
                                            MLIRContext *context,
                                            const ImportOptions &options) {
  context->loadDialect<SymShapeDialect, func::FuncDialect,
                       linalg::LinalgDialect, math::MathDialect,
                       ml_program::MLProgramDialect, tensor::TensorDialect>();
  Location loc = UnknownLoc::get(context);
  llvm::Expected<Archive> archive = Archive::open(file);
  llvm::Expected<pt2::Program> program =
      archive ? pt2::readProgram(*archive) : archive.takeError();
  if (!program) {
    emitError(loc) << file.getBufferIdentifier() << ": "
                   << toString(program.takeError());
    return nullptr;
  }
  if (failed(checkOperators(program->graph, context)))
    return nullptr;

  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  TensorBuilder builder(loc);
  builder.builder.setInsertionPointToEnd(module->getBody());
  auto function = func::FuncOp::create(builder.builder, "main",
                                       builder.builder.getFunctionType({}, {}));
  builder.builder.setInsertionPointToEnd(function.addEntryBlock());

  Signature signature(*program, builder);
  if (failed(signature.declare(function, options)))
    return nullptr;
  Weights weights(*archive, *program, builder);
  std::optional<Datum::List> results =
      GraphImporter(builder, signature, weights).run(*program);
  if (!results)
    return nullptr;
  returnResults(function, builder, *results);
  if (builder.hasFailed() || failed(verify(*module)))
    return nullptr;
  return module;
}

} // namespace symshape
