//===- CopyKernel.cpp - Copies views of device memory ---------------------===//
//
// The block holds the number of elements, their size, the source, the target
// and the rank. Then come the size and the two strides of each dimension,
// innermost first. It is PTX because the runtime has no compiler.
//
//===----------------------------------------------------------------------===//

#include "CopyKernel.h"

namespace symshape::runtime::cuda {

static constexpr unsigned kThreads = 256;
static constexpr std::string_view kPTX = R"(
.version 7.8
.target sm_80
.address_size 64
.visible .entry symshape_copy(
  .param .u64 block
)
.maxntid 256, 1, 1
{
  .reg .pred %done;
  .reg .b16 %byte;
  .reg .b32 %group, %groups, %thread;
  .reg .b64 %block, %count, %element, %step, %from, %to, %left, %dim;
  .reg .b64 %rest, %size, %position, %stride;
  ld.param.b64 %block, [block];
  ld.global.b64 %count, [%block];
  mov.u32 %group, %ctaid.x;
  mov.u32 %groups, %nctaid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.s32 %thread, %group, 256, %thread;
  cvt.u64.u32 %element, %thread;
  mul.wide.u32 %step, %groups, 256;
$Element:
  setp.ge.s64 %done, %element, %count;
  @%done bra $End;
  ld.global.b64 %from, [%block+16];
  ld.global.b64 %to, [%block+24];
  ld.global.b64 %left, [%block+32];
  add.s64 %dim, %block, 40;
  mov.b64 %rest, %element;
$Dimension:
  setp.eq.s64 %done, %left, 0;
  @%done bra $Located;
  ld.global.b64 %size, [%dim];
  rem.u64 %position, %rest, %size;
  div.u64 %rest, %rest, %size;
  ld.global.b64 %stride, [%dim+8];
  mad.lo.s64 %from, %position, %stride, %from;
  ld.global.b64 %stride, [%dim+16];
  mad.lo.s64 %to, %position, %stride, %to;
  add.s64 %dim, %dim, 24;
  add.s64 %left, %left, -1;
  bra $Dimension;
$Located:
  ld.global.b64 %left, [%block+8];
$Byte:
  ld.global.b8 %byte, [%from];
  st.global.b8 [%to], %byte;
  add.s64 %from, %from, 1;
  add.s64 %to, %to, 1;
  add.s64 %left, %left, -1;
  setp.eq.s64 %done, %left, 0;
  @!%done bra $Byte;
  add.s64 %element, %element, %step;
  bra $Element;
$End:
  ret;
}
)";

Kernel getCopyKernel() {
  return {"symshape_copy", "", {}, {}, kPTX, {kThreads}};
}

std::vector<int64_t> describeCopy(const View &view, abi::Address dense,
                                  bool isReading) {
  std::vector<int64_t> block{1, view.getItemBytes()};
  auto addSides = [&](int64_t ofView, int64_t ofDense) {
    block.push_back(isReading ? ofView : ofDense);
    block.push_back(isReading ? ofDense : ofView);
  };
  addSides(reinterpret_cast<int64_t>(view.getStart()),
           static_cast<int64_t>(dense));
  block.push_back(static_cast<int64_t>(view.getShape().size()));
  if (view.isEmpty())
    return {};
  for (size_t dim = view.getShape().size(); dim-- > 0;) {
    block.push_back(view.getShape()[dim]);
    addSides(view.getStrides()[dim], block[0] * view.getItemBytes());
    block[0] *= view.getShape()[dim];
  }
  return block;
}

} // namespace symshape::runtime::cuda
