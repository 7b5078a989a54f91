//===- Views.cpp - Tensors as callers lay them out ------------------------===//

#include "Views.h"

#include <algorithm>
#include <cstring>

using std::to_string;

namespace symshape::runtime {

size_t checkType(const Input &input, const SymShapeTensor &tensor) {
  auto refuse = [&](const std::string &found, const std::string &condition) {
    return Refusal("input '" + input.name + "' " + found +
                   ", but the model requires " + condition + " (it takes " +
                   input.type.str() + ")");
  };
  auto rank = static_cast<int64_t>(input.type.shape.size());
  if (tensor.rank != rank)
    throw refuse("has rank " + to_string(tensor.rank),
                 "rank " + to_string(rank));
  if (std::strcmp(tensor.dtype, input.type.dtype->name) != 0)
    throw refuse("has dtype " + std::string(tensor.dtype),
                 "dtype " + std::string(input.type.dtype->name));
  for (int64_t dim = 0; dim < rank; ++dim) {
    int64_t fixed = input.type.shape[dim];
    if (fixed >= 0 && tensor.shape[dim] != fixed)
      throw refuse(
          "dimension " + to_string(dim) + " is " + to_string(tensor.shape[dim]),
          input.name + ".shape[" + to_string(dim) + "] == " + to_string(fixed));
  }
  if (std::optional<size_t> bytes = input.type.countBytes(tensor.shape))
    return *bytes;
  throw refuse("has an impossible shape",
               "sizes and element counts from 0 to 2^48 - 1");
}

static int64_t getStride(const SymShapeTensor &tensor, int64_t dim) {
  if (tensor.strides)
    return tensor.strides[dim];
  // An empty tensor may have other sizes whose product overflows.
  uint64_t stride = 1;
  while (++dim < tensor.rank)
    stride *= tensor.shape[dim];
  return static_cast<int64_t>(stride);
}

int64_t readLayout(const Implicit &implicit, const SymShapeTensor &tensor) {
  if (implicit.kind == Implicit::Stride)
    return getStride(tensor, implicit.dim);
  if (implicit.kind == Implicit::Offset)
    return tensor.offset;
  const SymShapeTensor &base = tensor.base ? *tensor.base : tensor;
  return implicit.dim < base.rank ? base.shape[implicit.dim] : -1;
}

void View::assign(const SymShapeTensor &tensor, int64_t bytes) {
  itemBytes = bytes;
  start = static_cast<char *>(tensor.data) + tensor.offset * itemBytes;
  shape.assign(tensor.shape, tensor.shape + tensor.rank);
  strides.assign(shape.size(), 0);
  for (int64_t dim = 0; dim < tensor.rank && !isEmpty(); ++dim)
    strides[dim] = getStride(tensor, dim) * itemBytes;
}

bool View::isEmpty() const {
  return std::find(shape.begin(), shape.end(), 0) != shape.end();
}

bool View::isDense() const {
  int64_t dense = itemBytes;
  for (size_t dim = shape.size(); dim-- > 0; dense *= shape[dim])
    if (shape[dim] != 1 && strides[dim] != dense)
      return isEmpty();
  return true;
}

std::pair<char *, char *> View::getBounds() const {
  std::pair bounds(start, start + itemBytes);
  for (size_t dim = 0; dim < shape.size(); ++dim)
    (strides[dim] < 0 ? bounds.first : bounds.second) +=
        strides[dim] * (shape[dim] - 1);
  return bounds;
}

bool View::overlaps(const View &other) const {
  auto [begin, end] = getBounds();
  auto [otherBegin, otherEnd] = other.getBounds();
  return !isEmpty() && !other.isEmpty() && begin < otherEnd && otherBegin < end;
}

bool View::isWithin(const View &other) const {
  auto [begin, end] = getBounds();
  auto [otherBegin, otherEnd] = other.getBounds();
  return isEmpty() ||
         (!other.isEmpty() && otherBegin <= begin && end <= otherEnd);
}

bool View::overlapsItself() const {
  // Each stride must step over all that the smaller ones cover.
  for (size_t dim = 0; dim < shape.size() && !isEmpty(); ++dim) {
    int64_t covered = itemBytes, stride = std::abs(strides[dim]);
    for (size_t other = 0; other < shape.size(); ++other)
      if (other != dim && std::abs(strides[other]) <= stride)
        covered += std::abs(strides[other]) * (shape[other] - 1);
    if (shape[dim] > 1 && stride < covered)
      return true;
  }
  return false;
}

void View::copy(char *dense, bool isReading) const {
  if (!isEmpty())
    copy(0, start, dense, isReading);
}

/// Returns the end of the dense part.
char *View::copy(size_t dim, char *position, char *dense,
                 bool isReading) const {
  int64_t bytes = itemBytes;
  size_t run = shape.size();
  while (run > dim && strides[run - 1] == bytes)
    bytes *= shape[--run];
  if (run == dim) {
    std::memcpy(isReading ? dense : position, isReading ? position : dense,
                bytes);
    return dense + bytes;
  }
  for (int64_t step = 0; step < shape[dim]; ++step)
    dense = copy(dim + 1, position + step * strides[dim], dense, isReading);
  return dense;
}

} // namespace symshape::runtime
