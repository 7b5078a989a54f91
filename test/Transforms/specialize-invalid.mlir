// RUN: shape-opt %s --symshape-specialize='require={arg0 == 1}' --verify-diagnostics

// expected-error @below {{must have one block and no callers to be specialized}}
func.func @recursive(%n: index) {
  call @recursive(%n) : (index) -> ()
  return
}
