//===- ThreadPool.cpp - Shares out the tasks of a kernel ------------------===//

#include "ThreadPool.h"

namespace symshape::runtime {

static constexpr std::chrono::microseconds kSpinTime(300);
/// Only the caller looks at all shares, which has a cost with many threads.
static constexpr size_t kSharesPerWorker = 4;

/// Where part `number` starts, if `total` is cut into `parts` even parts.
static int64_t getStart(int64_t number, int64_t parts, int64_t total) {
  return number * (total / parts) + std::min(number, total % parts);
}

/// Returns false if `isDone` stays false for the whole spin time.
template <typename Predicate>
static bool spinUntil(Predicate isDone) {
  auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!isDone())
    if (std::chrono::steady_clock::now() > deadline)
      return false;
  return true;
}

ThreadPool::~ThreadPool() {
  {
    std::scoped_lock lock(mutex);
    isStopping = true;
  }
  wake.notify_all();
  for (std::thread &worker : workers)
    worker.join();
}

void ThreadPool::drain(size_t thread, size_t count) {
  for (size_t offset = 0; offset < count; ++offset) {
    std::atomic<Pieces> &unclaimed =
        shares[(thread + offset) % shares.size()].unclaimed;
    int64_t finished = 0;
    for (Pieces left = unclaimed; left.begin < left.end;) {
      // The owner and its helpers work from opposite ends.
      Pieces rest = left;
      int64_t piece = offset == 0 ? rest.begin++ : --rest.end;
      if (!unclaimed.compare_exchange_weak(left, rest))
        continue;
      job.kernel(job.slots, getStart(piece, job.pieces, job.tasks),
                 getStart(piece + 1, job.pieces, job.tasks));
      ++finished;
      left = rest;
    }
    if (finished != 0)
      unfinished -= finished;
  }
}

void ThreadPool::work(size_t thread) {
  auto isNeeded = [&] {
    Pieces left = shares[thread].unclaimed;
    return left.begin < left.end || isStopping;
  };
  while (!isStopping) {
    drain(thread, std::min(shares.size(), kSharesPerWorker));
    if (spinUntil(isNeeded))
      continue;
    std::unique_lock lock(mutex);
    ++sleepers;
    wake.wait(lock, isNeeded);
    --sleepers;
  }
}

void ThreadPool::run(abi::KernelFunction kernel, const int64_t *slots,
                     int64_t tasks, int64_t pieces) {
  if (pieces <= 1)
    return kernel(slots, 0, tasks);
  while (workers.size() + 1 < shares.size())
    workers.emplace_back(&ThreadPool::work, this, workers.size() + 1);

  job = {kernel, slots, tasks, pieces};
  unfinished = pieces;
  int64_t threads = std::min<int64_t>(getNumThreads(), pieces);
  for (int64_t thread = threads - 1; thread >= 0; --thread)
    shares[thread].unclaimed = {
        static_cast<int32_t>(getStart(thread, threads, pieces)),
        static_cast<int32_t>(getStart(thread + 1, threads, pieces))};
  if (sleepers > 0) {
    std::scoped_lock lock(mutex);
    wake.notify_all();
  }
  drain(0, threads);
  while (!spinUntil([&] { return unfinished == 0; }))
    std::this_thread::yield();
}

} // namespace symshape::runtime
