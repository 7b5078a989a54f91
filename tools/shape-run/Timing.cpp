//===- Timing.cpp - Prints how long a call takes --------------------------===//

#include "Timing.h"

#include "Status.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

namespace symshape {

void benchmark(const char *subject, const std::function<void()> &call) {
  using Clock = std::chrono::steady_clock;
  using Microseconds = std::chrono::duration<double, std::micro>;
  constexpr size_t kMinSamples = 5;
  auto time = [&](int64_t calls) {
    auto start = Clock::now();
    for (int64_t left = calls; left > 0; --left)
      call();
    return Microseconds(Clock::now() - start).count();
  };
  // Reading the clock takes as long as a short call.
  int64_t batch = 1;
  while (time(batch) < 100)
    batch *= 2;
  std::vector<double> times;
  auto deadline = Clock::now() + std::chrono::seconds(1);
  while (times.size() < kMinSamples || Clock::now() < deadline)
    times.push_back(time(batch) / static_cast<double>(batch));
  std::sort(times.begin(), times.end());
  std::printf("%s: median %.3f us, fastest %.3f us, %zu calls\n", subject,
              times[times.size() / 2], times.front(), times.size() * batch);
}

void profile(SymShapeContext *context, const std::function<void()> &call) {
  struct Timing {
    std::string kernel, source;
    double seconds;
  };
  std::vector<Timing> launches, fastest;
  auto record = [](const char *kernel, const char *source, double seconds,
                   void *list) {
    static_cast<std::vector<Timing> *>(list)->push_back(
        {kernel, source, seconds});
  };
  check(symshapeObserveLaunches(context, record, &launches));
  for (int round = 0; round < 10; ++round) {
    launches.clear();
    call();
    for (size_t number = 0; number < std::min(launches.size(), fastest.size());
         ++number)
      if (launches[number].kernel == fastest[number].kernel)
        launches[number].seconds =
            std::min(launches[number].seconds, fastest[number].seconds);
    fastest = launches;
  }
  check(symshapeObserveLaunches(context, nullptr, nullptr));

  std::map<std::string, std::pair<int, Timing>> totals;
  double whole = 0;
  for (const Timing &launch : fastest) {
    auto &[count, total] = totals[launch.kernel];
    total = {launch.kernel, launch.source, total.seconds + launch.seconds};
    ++count;
    whole += launch.seconds;
  }
  std::multimap<double, std::pair<int, Timing>, std::greater<>> slowestFirst;
  for (const auto &[name, entry] : totals)
    slowestFirst.emplace(entry.second.seconds, entry);
  std::printf("%12.1f us in %zu launches\n", whole * 1e6, fastest.size());
  for (const auto &[seconds, entry] : slowestFirst)
    std::printf("%12.1f us %5.1f%% %4d x %-18s %s\n", seconds * 1e6,
                100 * seconds / whole, entry.first, entry.second.kernel.c_str(),
                entry.second.source.c_str());
}

} // namespace symshape
