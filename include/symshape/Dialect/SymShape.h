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

#define GET_TYPEDEF_CLASSES
#include "symshape/Dialect/SymShapeTypes.h.inc"

#define GET_OP_CLASSES
#include "symshape/Dialect/SymShapeOps.h.inc"

namespace symshape {

/// On a function argument: the name that messages call it by.
inline constexpr llvm::StringLiteral kNameAttr = "symshape.name";
/// On a function argument: a name for each dimension, or an empty string.
inline constexpr llvm::StringLiteral kDimNamesAttr = "symshape.dim_names";
/// On a function argument: its sizes, or its value, in an example call.
inline constexpr llvm::StringLiteral kExampleAttr = "symshape.example";
/// On a function argument: the function may ask how the caller laid it out.
inline constexpr llvm::StringLiteral kStridedAttr = "symshape.strided";
/// On a function argument: the runtime fills it in from another one's layout.
inline constexpr llvm::StringLiteral kLayoutAttr = "symshape.layout";
/// On a function argument: it lasts between calls, and starts as this global.
inline constexpr llvm::StringLiteral kStateAttr = "symshape.state";
/// On a function result: it is the new value of the argument of this number.
inline constexpr llvm::StringLiteral kWritesAttr = "symshape.writes";
/// On a function: it is one of several that are tried in order. The value says
/// what it is for.
inline constexpr llvm::StringLiteral kVersionAttr = "symshape.version";
/// On a kernel's argument: it holds the true value of the argument of this
/// number, for which the host passes only a bound.
inline constexpr llvm::StringLiteral kHoldsAttr = "symshape.holds";
/// On a `memref.alloc`: it is the arena, or it is a buffer that the host reads.
inline constexpr llvm::StringLiteral kArenaAttr = "symshape.arena";
inline constexpr llvm::StringLiteral kHostVisibleAttr = "symshape.host_visible";
/// On an argument, result or global: its signless integers are unsigned. On a
/// custom call, a flag for each argument and each result.
inline constexpr llvm::StringLiteral kUnsignedAttr = "symshape.unsigned";
/// On a global: its names in the model's state dict; several if it is tied.
inline constexpr llvm::StringLiteral kWeightNamesAttr = "symshape.weight_names";
/// On a function: it is launched by `symshape.dispatch`.
inline constexpr llvm::StringLiteral kKernelAttr = "symshape.kernel";
/// On a function: it runs when the model is loaded, and computes these globals.
inline constexpr llvm::StringLiteral kInitializerAttr = "symshape.initializer";

/// On a `gpu.module`: the width that is enough for its `index` values.
inline constexpr llvm::StringLiteral kIndexBitsAttr = "symshape.index_bits";
/// On a `gpu.module`: the kernel that it can stand in for, and what it needs of
/// a device.
inline constexpr llvm::StringLiteral kVariantAttr = "symshape.variant";
/// On a module: the JSON that describes it to the runtime.
inline constexpr llvm::StringLiteral kManifestAttr = "symshape.manifest";

/// The functions with a body that are not kernels.
llvm::SmallVector<mlir::func::FuncOp> getHostFunctions(mlir::ModuleOp module);

/// The public host functions, less the initializer, in the order of trying.
llvm::SmallVector<mlir::func::FuncOp> getVersions(mlir::ModuleOp module);

/// Puts a copy of `function` before it, as the version for `purpose`.
mlir::func::FuncOp addVersion(mlir::func::FuncOp function,
                              const llvm::Twine &purpose);

/// Such as "the version for seq == 1".
std::string describeVersion(mlir::func::FuncOp version);

/// Sets the function's type from its arguments and from what it returns.
void updateType(mlir::func::FuncOp function);

/// Null unless the value is a function's argument with this attribute.
mlir::Attribute getArgumentAttr(mlir::Value value, llvm::StringRef name);

/// The size of an element in a buffer. An `i1` takes a byte.
int64_t getStorageBytes(mlir::Type element);

/// The name of a function argument in messages.
std::string getArgumentName(mlir::BlockArgument argument);

/// `file:line` of the innermost source position in `loc`; empty if it has none.
std::string describeSource(mlir::Location loc);

/// `text`, followed by the operator and the source position in `loc`.
std::string describeAt(llvm::StringRef text, mlir::Location loc);

/// A check's message, followed by where it comes from.
std::string describeCheck(CheckOpInterface check);

} // namespace symshape

#endif // SYMSHAPE_DIALECT_SYMSHAPE_H
