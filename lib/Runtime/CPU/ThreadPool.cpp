//===- ThreadPool.cpp - Shares out the tasks of a kernel ------------------===//

#include "ThreadPool.h"

namespace symshape::runtime {

static constexpr std::chrono::microseconds kSpinTime(300);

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

bool ThreadPool::runOnePiece() {
  int64_t left = unclaimed;
  while (left > 0 && !unclaimed.compare_exchange_weak(left, left - 1)) {
  }
  if (left == 0)
    return false;
  auto getStart = [&](int64_t piece) {
    return piece * (job.tasks / job.pieces) +
           std::min(piece, job.tasks % job.pieces);
  };
  int64_t piece = job.pieces - left;
  job.kernel(job.slots, getStart(piece), getStart(piece + 1));
  --unfinished;
  return true;
}

void ThreadPool::work() {
  auto isNeeded = [&] { return unclaimed > 0 || isStopping; };
  while (!isStopping) {
    if (runOnePiece() || spinUntil(isNeeded))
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
  while (workers.size() + 1 < numThreads)
    workers.emplace_back([this] { work(); });

  job = {kernel, slots, tasks, pieces};
  unfinished = pieces;
  unclaimed = pieces;
  if (sleepers > 0) {
    std::scoped_lock lock(mutex);
    wake.notify_all();
  }
  while (runOnePiece()) {
  }
  while (!spinUntil([&] { return unfinished == 0; }))
    std::this_thread::yield();
}

} // namespace symshape::runtime
