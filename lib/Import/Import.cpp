//===- Import.cpp - Reads programs saved by torch.export ------------------===//

#include "symshape/Import/Import.h"

#include "GraphImporter.h"

#include "symshape/Dialect/SymShape.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"

#include "llvm/Support/Path.h"

using namespace mlir;

namespace symshape {

namespace {

class ModelImporter {
public:
  ModelImporter(ModuleOp module, const ImportOptions &options)
      : module(module), options(options) {}

  /// Adds the file's program as a function.
  FailureOr<func::FuncOp> import(llvm::MemoryBuffer &file, const Twine &name);
  /// Turns the weights that any program writes to into state, in all of them.
  void bindState();

private:
  void returnResults(func::FuncOp function, TensorBuilder &builder,
                     const GraphImporter::Outcome &outcome);

  struct StateWrite {
    func::FuncOp function;
    unsigned result;
  };
  struct State {
    std::string name;
    SmallVector<StateWrite, 1> writes;
  };

  ModuleOp module;
  const ImportOptions &options;
  NamedGlobals globals;
  llvm::json::Value nesting = nullptr;
  /// By the symbol of the global.
  llvm::MapVector<StringAttr, State> states;
};

/// `None` is left out, since there is no data to give for it.
void ModelImporter::returnResults(func::FuncOp function, TensorBuilder &builder,
                                  const GraphImporter::Outcome &outcome) {
  ImplicitLocOpBuilder &ir = builder.builder;
  SmallVector<Value> values;
  SmallVector<NamedAttrList> attributes;
  auto add = [&](Value value, DType dtype = DType::Int64) {
    values.push_back(value);
    attributes.emplace_back();
    if (dtype == DType::UInt8)
      attributes.back().set(kUnsignedAttr, ir.getUnitAttr());
  };
  for (const Datum &result : outcome.outputs) {
    if (const auto *tensor = result.getIf<Tensor>())
      add(tensor->value, tensor->dtype);
    else if (const auto *expr = result.getIf<Expr>())
      add(builder.build(*expr));
    else if (const auto *computed = result.getIf<SymFloat>())
      add(computed->number.value);
    else if (const auto *real = result.getIf<double>())
      add(builder.full({}, *real, DType::Float64).value);
    else if (!result.isNone())
      builder.fail() << "an output must be a tensor or a number";
  }
  for (const Storage &storage : outcome.written) {
    add(storage.tensor.value, storage.tensor.dtype);
    for (BlockArgument argument : function.getArguments())
      if (getArgumentName(argument) == storage.input)
        attributes.back().set(kWritesAttr,
                              ir.getI64IntegerAttr(argument.getArgNumber()));
    if (storage.weight.empty())
      continue;
    State &state = states[globals.lookup(storage.weight).getSymNameAttr()];
    state.name = storage.weight;
    state.writes.push_back(
        {function, static_cast<unsigned>(values.size() - 1)});
  }
  func::ReturnOp::create(ir, values);
  updateType(function);
  for (auto [number, list] : llvm::enumerate(attributes))
    function.setResultAttrs(number, list.getDictionary(ir.getContext()));
}

FailureOr<func::FuncOp> ModelImporter::import(llvm::MemoryBuffer &file,
                                              const Twine &name) {
  Location loc = module.getLoc();
  llvm::Expected<Archive> archive = Archive::open(file);
  llvm::Expected<pt2::Program> program =
      archive ? pt2::readProgram(*archive) : archive.takeError();
  if (!program)
    return emitError(loc) << file.getBufferIdentifier() << ": "
                          << toString(program.takeError());
  if (failed(checkOperators(program->graph, module.getContext())))
    return failure();

  nesting = module.getBody()->empty()
                ? program->signature
                : pt2::mergeSignatures(nesting, program->signature);
  module->setAttr(
      kSignatureAttr,
      StringAttr::get(module.getContext(), llvm::formatv("{0}", nesting)));

  TensorBuilder builder(loc);
  builder.builder.setInsertionPointToEnd(module.getBody());
  auto function = func::FuncOp::create(builder.builder, name.str(),
                                       builder.builder.getFunctionType({}, {}));
  builder.builder.setInsertionPointToEnd(function.addEntryBlock());
  Signature signature(*program, builder);
  if (failed(signature.declare(function, options)))
    return failure();
  Weights weights(*archive, *program, builder, globals);
  std::optional<GraphImporter::Outcome> outcome =
      GraphImporter(builder, signature, weights).run(*program);
  if (!outcome)
    return failure();
  returnResults(function, builder, *outcome);
  builder.builder.setInsertionPoint(function.front().getTerminator());
  signature.finish(function, outcome->exposedInputs);
  if (builder.hasFailed())
    return failure();
  return function;
}

void ModelImporter::bindState() {
  Builder builder(module);
  module.walk([&](ml_program::GlobalLoadConstOp load) {
    auto *state = states.find(load.getGlobal().getLeafReference());
    if (state == states.end())
      return;
    auto function = load->getParentOfType<func::FuncOp>();
    unsigned number = function.getNumArguments();
    (void)function.insertArgument(
        number, load.getType(),
        builder.getDictionaryAttr(
            {builder.getNamedAttr(kStateAttr, load.getGlobal()),
             builder.getNamedAttr(kNameAttr,
                                  builder.getStringAttr(state->second.name))}),
        load.getLoc());
    load.replaceAllUsesWith(function.getArgument(number));
    load.erase();
    for (StateWrite write : state->second.writes)
      if (write.function == function)
        function.setResultAttr(write.result, kWritesAttr,
                               builder.getI64IntegerAttr(number));
  });
}

} // namespace

OwningOpRef<ModuleOp>
importExportedPrograms(ArrayRef<std::unique_ptr<llvm::MemoryBuffer>> files,
                       MLIRContext *context, const ImportOptions &options) {
  context
      ->loadDialect<SymShapeDialect, func::FuncDialect, linalg::LinalgDialect,
                    math::MathDialect, ml_program::MLProgramDialect,
                    scf::SCFDialect, tensor::TensorDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(context));
  ModelImporter importer(*module, options);
  for (auto [number, file] : llvm::enumerate(files)) {
    FailureOr<func::FuncOp> function = importer.import(
        *file, number == 0 ? "main" : "main_" + std::to_string(number));
    if (failed(function))
      return nullptr;
    if (files.size() > 1)
      (*function)->setAttr(
          kVersionAttr,
          StringAttr::get(
              context, llvm::sys::path::filename(file->getBufferIdentifier())));
  }
  importer.bindState();
  return failed(verify(*module)) ? nullptr : std::move(module);
}

} // namespace symshape
