//===- ThreadPool.h - Shares out the tasks of a kernel ----------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_CPU_THREADPOOL_H
#define SYMSHAPE_LIB_RUNTIME_CPU_THREADPOOL_H

#include "symshape/Runtime/ABI.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace symshape::runtime {

/// Kernels last microseconds, so workers spin between them, and sleep only when
/// the caller has gone quiet. The caller never waits for a worker to wake.
///
/// A thread starts on its own share of each kernel, so it streams through
/// memory and finds its last results in cache. Then it helps the others.
class ThreadPool {
public:
  /// The calling thread counts as one.
  explicit ThreadPool(unsigned threads) : shares(threads) {}
  ~ThreadPool();

  unsigned getNumThreads() const { return shares.size(); }
  /// Cuts the tasks into `pieces` ranges, and returns when all have run.
  void run(abi::KernelFunction kernel, const int64_t *slots, int64_t tasks,
           int64_t pieces);

private:
  struct Job {
    abi::KernelFunction kernel;
    const int64_t *slots;
    int64_t tasks, pieces;
  };

  struct alignas(int64_t) Pieces {
    int32_t begin, end;
  };

  struct alignas(abi::kAlignment) Share {
    std::atomic<Pieces> unclaimed{{0, 0}};
  };

  /// Runs the pieces of `count` shares, from the thread's own.
  void drain(size_t thread, size_t count);
  void work(size_t thread);

  std::vector<Share> shares;
  /// Stable from when a piece is claimed until it is finished.
  Job job{};
  alignas(abi::kAlignment) std::atomic<int64_t> unfinished = 0;
  std::atomic<unsigned> sleepers = 0;
  std::atomic<bool> isStopping = false;
  std::mutex mutex;
  std::condition_variable wake;
  std::vector<std::thread> workers;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_CPU_THREADPOOL_H
