// One case for each rule of docs/architecture.md that a pass could break.

// RUN: shape-opt %s --symshape-simplify --loop-invariant-code-motion \
// RUN:   | FileCheck %s

// Rule 1. The first comparison is open, and the second is true but beyond the prover.
// Neither is taken for false.
// CHECK-LABEL: func @unknown_is_not_false
// CHECK: %[[OPEN:.*]] = arith.cmpi sge
// CHECK: %[[HARD:.*]] = arith.cmpi ne
// CHECK: return %[[OPEN]], %[[HARD]]
func.func @unknown_is_not_false(%x: tensor<?x?xf32>) -> (i1, i1) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = symshape.sym_size %x, 0 : tensor<?x?xf32>
  %n = symshape.sym_size %x, 1 : tensor<?x?xf32>
  %open = arith.cmpi sge, %a, %n : index
  %b = arith.addi %n, %c1 : index
  %aa = arith.muli %a, %a overflow<nsw> : index
  %bb = arith.muli %b, %b overflow<nsw> : index
  %twice = arith.muli %bb, %c2 overflow<nsw> : index
  %irrational = arith.cmpi ne, %aa, %twice : index
  return %open, %irrational : i1, i1
}

// Rule 2. A factor may be 0, a sum may wrap, and `remsi` is not Python's `%`.
// CHECK-LABEL: func @integers
// CHECK: cf.assert
// CHECK: %[[CANCELLED:.*]] = arith.cmpi eq
// CHECK: %[[GROWS:.*]] = arith.cmpi sgt
// CHECK: %[[NATURAL:.*]] = arith.cmpi sge
// CHECK: return %[[CANCELLED]], %[[GROWS]], %[[NATURAL]]
func.func @integers(%x: tensor<?x?xf32>, %v: index) -> (i1, i1, i1) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %a = symshape.sym_size %x, 0 : tensor<?x?xf32>
  %b = symshape.sym_size %x, 1 : tensor<?x?xf32>
  %ab = arith.muli %a, %b overflow<nsw> : index
  %a3 = arith.muli %a, %c3 : index
  %same = arith.cmpi eq, %ab, %a3 : index
  cf.assert %same, "a * b == a * 3"
  %cancelled = arith.cmpi eq, %b, %c3 : index
  %next = arith.addi %v, %c3 : index
  %grows = arith.cmpi sgt, %next, %v : index
  %rest = arith.remsi %v, %c3 : index
  %natural = arith.cmpi sge, %rest, %c0 : index
  return %cancelled, %grows, %natural : i1, i1, i1
}

// Rule 3. The matmul needs what the check says, and so must not remove it.
// CHECK-LABEL: func @not_by_what_it_protects
// CHECK: cf.assert
func.func @not_by_what_it_protects(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.matmul ins(%x, %x : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  %rows = symshape.sym_size %x, 0 : tensor<?x?xf32>
  %columns = symshape.sym_size %x, 1 : tensor<?x?xf32>
  %square = arith.cmpi eq, %rows, %columns : index
  cf.assert %square, "square"
  return %y : tensor<?x?xf32>
}

// Rule 4. The read stays behind its check, though the checked index is equal to
// one from outside the loop.
// CHECK-LABEL: func @not_hoisted
// CHECK: scf.for
// CHECK: symshape.assert
// CHECK: tensor.extract
func.func @not_hoisted(%x: tensor<?xf32>, %i: index, %count: index, %init: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %inside = arith.cmpi ult, %i, %n : index
  %sum = scf.for %step = %c0 to %count step %c1 iter_args(%partial = %init) -> f32 {
    %safe = symshape.assert %inside, "in range" protects %i : index
    %same = arith.muli %safe, %c1 : index
    %element = tensor.extract %x[%same] : tensor<?xf32>
    %next = arith.addf %partial, %element : f32
    scf.yield %next : f32
  }
  return %sum : f32
}
