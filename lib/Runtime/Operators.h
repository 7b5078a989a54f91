//===- Operators.h - Custom operators ---------------------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_OPERATORS_H
#define SYMSHAPE_LIB_RUNTIME_OPERATORS_H

#include "Pool.h"

#include "symshape/Runtime/Runtime.h"

#include <exception>
#include <functional>

/// One call of an operator, which allocates its results.
struct SymShapeCall {
  /// Null, with `error` set, unless the result is as declared.
  void *allocate(int64_t result, const char *dtype, int64_t rank,
                 const int64_t *shape);

  const symshape::runtime::OperatorCall &declaration;
  symshape::runtime::Pool &pool;
  /// Each result's address and sizes, in turn.
  int64_t *slots;
  std::exception_ptr error;
};

namespace symshape::runtime {

struct Operator {
  SymShapeOperator function;
  void *userData;
};

void registerOperator(const std::string &name, Operator implementation);
void loadPlugin(const std::string &path);

/// Throws, naming all that are missing, unless each call has an implementation.
std::vector<Operator> findOperators(const std::vector<OperatorCall> &calls,
                                    void (*onMissing)(const char *name));

/// Does the work of `HostCall::callOperator`. `arguments` is scratch space.
void callOperator(const Operator &implementation,
                  const OperatorCall &declaration, int64_t *slots, Pool &pool,
                  const std::function<char *(abi::Address)> &findOnHost,
                  std::vector<SymShapeArgument> &arguments);

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_OPERATORS_H
