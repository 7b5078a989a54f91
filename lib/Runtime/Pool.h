//===- Pool.h - Buffers whose sizes come from data --------------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_POOL_H
#define SYMSHAPE_LIB_RUNTIME_POOL_H

#include "Device.h"

#include <unordered_map>

namespace symshape::runtime {

/// Launches run in order, so a buffer is reused as soon as its last reference
/// is dropped. Its memory is freed only between calls.
class Pool {
public:
  explicit Pool(const Device &device) : device(device) {}

  /// With one reference.
  const Buffer &allocate(size_t size, Visibility visibility);
  /// Does nothing to an address that the pool has not given out.
  void addReferences(abi::Address address, int64_t count);
  /// Null for such an address.
  const Buffer *find(abi::Address address) const;
  /// Drops all references. If the last call had to allocate, frees what it left
  /// unused.
  void reset();

  int64_t numAllocations = 0;

private:
  struct Block {
    Buffer buffer;
    Visibility visibility;
    int64_t references = 0;
    bool wasUsed = false;
  };

  const Device &device;
  std::unordered_map<abi::Address, Block> blocks;
  std::vector<Block *> available;
  bool hasGrown = false;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_POOL_H
