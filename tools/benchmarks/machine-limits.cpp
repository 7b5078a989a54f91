//===- machine-limits.cpp - What the cores can do at best -----------------===//
//
// `machine-limits THREADS` prints the peak of f32 multiply-adds in GFLOP/s, and
// the rate of reading memory in GB/s.
//
//===----------------------------------------------------------------------===//

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#if defined(__AVX512F__)
static constexpr size_t kLanes = 16;
#elif defined(__AVX__)
static constexpr size_t kLanes = 8;
#else
static constexpr size_t kLanes = 4;
#endif

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

/// Enough independent sums to fill the pipelines.
static constexpr size_t kChains = 12;
static constexpr size_t kSteps = 10'000'000;
static constexpr size_t kBytes = size_t{1} << 30;

/// Makes the compiler compute the value, and forget what it is.
static void use(Vector &value) { asm volatile("" : "+m"(value)); }

static void multiplyAndAdd(size_t) {
  std::array<Vector, kChains> starts{};
  std::for_each(starts.begin(), starts.end(), use);
  std::array<Vector, kChains> sums = starts;
  for (size_t step = 0; step < kSteps; ++step)
#pragma GCC unroll 12
    for (Vector &sum : sums)
      sum = sum * 0.5F + 1.0F;
  starts = sums;
  std::for_each(starts.begin(), starts.end(), use);
}

/// More streams than one keep more loads in flight.
static void read(const Vector *data, size_t count, size_t streams) {
  size_t length = count / streams;
  Vector sum{};
  for (size_t position = 0; position < length; ++position)
    for (size_t stream = 0; stream < streams; ++stream)
      sum += data[stream * length + position];
  Vector result = sum;
  use(result);
}

/// The fastest time, in nanoseconds, in which all threads do the work.
template <typename Work>
static double time(size_t threads, Work work) {
  using Clock = std::chrono::steady_clock;
  Clock::duration best = Clock::duration::max();
  for (int round = 0; round < 10; ++round) {
    Clock::time_point start = Clock::now();
    std::vector<std::thread> workers(threads);
    for (size_t thread = 0; thread < threads; ++thread)
      workers[thread] = std::thread(work, thread);
    for (std::thread &worker : workers)
      worker.join();
    best = std::min(best, Clock::now() - start);
  }
  return std::chrono::duration<double, std::nano>(best).count();
}

int main(int argc, char **argv) {
  size_t threads = argc > 1 ? std::stoul(argv[1]) : 1;
  size_t operations = 2 * kLanes * kChains * kSteps * threads;
  std::cout << static_cast<double>(operations) / time(threads, multiplyAndAdd)
            << ' ';

  void *memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, kBytes, MADV_HUGEPAGE);
  std::memset(memory, 0, kBytes);
  size_t share = kBytes / sizeof(Vector) / threads;
  double bandwidth = 0;
  for (size_t streams : {1, 2, 4, 8})
    bandwidth = std::max(bandwidth,
                         kBytes / time(threads, [&](size_t thread) {
                           read(static_cast<Vector *>(memory) + thread * share,
                                share, streams);
                         }));
  std::cout << bandwidth << '\n';
}
