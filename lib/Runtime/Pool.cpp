//===- Pool.cpp - Buffers whose sizes come from data ----------------------===//

#include "Pool.h"

#include <utility>

namespace symshape::runtime {

/// Sizes form a geometric series, so a size that grows makes few blocks.
static size_t roundUp(size_t size) {
  size_t step = abi::kAlignment;
  while (step * 8 < size)
    step *= 2;
  return (size / step + 1) * step;
}

const Buffer &Pool::allocate(size_t size, Visibility visibility) {
  if (device.sharesHostMemory())
    visibility = Visibility::Shared;
  Block **best = nullptr;
  for (Block *&block : available)
    if (block->visibility == visibility && block->buffer.size >= size &&
        (!best || block->buffer.size <= (*best)->buffer.size))
      best = &block;
  Block *block = nullptr;
  if (best) {
    block = std::exchange(*best, available.back());
    available.pop_back();
  } else {
    Buffer buffer = device.allocate(roundUp(size), visibility);
    block =
        &blocks.insert({buffer.address, {buffer, visibility}}).first->second;
    hasGrown = true;
    ++numAllocations;
  }
  block->references = 1;
  block->wasUsed = true;
  return block->buffer;
}

void Pool::addReferences(abi::Address address, int64_t count) {
  auto found = blocks.find(address);
  if (found == blocks.end())
    return;
  found->second.references += count;
  if (found->second.references == 0)
    available.push_back(&found->second);
}

const Buffer *Pool::find(abi::Address address) const {
  auto found = blocks.find(address);
  return found == blocks.end() ? nullptr : &found->second.buffer;
}

void Pool::reset() {
  available.clear();
  for (auto entry = blocks.begin(); entry != blocks.end();) {
    if (!std::exchange(entry->second.wasUsed, false) && hasGrown) {
      entry = blocks.erase(entry);
      continue;
    }
    available.push_back(&entry++->second);
  }
  hasGrown = false;
}

} // namespace symshape::runtime
