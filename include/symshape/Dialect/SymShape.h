//===- SymShape.h - The symshape dialect ------------------------*- C++ -*-===//

#ifndef SYMSHAPE_DIALECT_SYMSHAPE_H
#define SYMSHAPE_DIALECT_SYMSHAPE_H

#include "symshape/Dialect/SizeEnvironment.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "symshape/Dialect/SymShapeDialect.h.inc"
#include "symshape/Dialect/SymShapeInterfaces.h.inc"

#define GET_OP_CLASSES
#include "symshape/Dialect/SymShapeOps.h.inc"

namespace symshape {

/// On a function argument: the name that messages call it by.
inline constexpr llvm::StringLiteral kNameAttr = "symshape.name";
/// On a function argument: a name for each dimension, or an empty string.
inline constexpr llvm::StringLiteral kDimNamesAttr = "symshape.dim_names";
/// On an argument, result or global: its signless integers are unsigned.
inline constexpr llvm::StringLiteral kUnsignedAttr = "symshape.unsigned";
/// On a global: its names in the model's state dict; several if it is tied.
inline constexpr llvm::StringLiteral kWeightNamesAttr = "symshape.weight_names";
/// On a function: it is launched by `symshape.dispatch`.
inline constexpr llvm::StringLiteral kKernelAttr = "symshape.kernel";
/// On a function: it runs when the model is loaded, and computes these globals.
inline constexpr llvm::StringLiteral kInitializerAttr = "symshape.initializer";

/// On a `gpu.module`: the width that is enough for its `index` values.
inline constexpr llvm::StringLiteral kIndexBitsAttr = "symshape.index_bits";
/// On a module: the JSON that describes it to the runtime.
inline constexpr llvm::StringLiteral kManifestAttr = "symshape.manifest";

/// The functions with a body that are not kernels.
llvm::SmallVector<mlir::func::FuncOp> getHostFunctions(mlir::ModuleOp module);

/// The size of an element in a buffer. An `i1` takes a byte.
int64_t getStorageBytes(mlir::Type element);

/// The name of a function argument in messages.
std::string getArgumentName(mlir::BlockArgument argument);

/// `file:line` of the innermost source position in `loc`; empty if it has none.
std::string describeSource(mlir::Location loc);

/// A check's message, followed by where it comes from.
std::string describeCheck(CheckOpInterface check);

} // namespace symshape

#endif // SYMSHAPE_DIALECT_SYMSHAPE_H
