//===- StatusLine.cpp - Progress on a terminal ----------------------------===//

#include "StatusLine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace std::chrono_literals;

namespace symshape {

static constexpr llvm::StringLiteral kEraseLine = "\r\x1b[K";

StatusLine::~StatusLine() {
  {
    std::scoped_lock lock(mutex);
    isFinished = true;
  }
  finished.notify_one();
  if (ticker.joinable())
    ticker.join();
}

void StatusLine::draw() {
  if (step.empty())
    return;
  // One write, so that it does not flicker.
  llvm::errs() << llvm::formatv("{0}[{1} s] {2}", kEraseLine,
                                (std::chrono::steady_clock::now() - start) / 1s,
                                step)
                      .str();
}

void StatusLine::show(llvm::StringRef next) {
  std::scoped_lock lock(mutex);
  step = next;
  draw();
  if (ticker.joinable())
    return;
  ticker = std::thread([this] {
    std::unique_lock waiting(mutex);
    while (!finished.wait_for(waiting, 1s, [&] { return isFinished; }))
      draw();
  });
}

void StatusLine::hide() {
  std::scoped_lock lock(mutex);
  if (!std::exchange(step, "").empty())
    llvm::errs() << kEraseLine;
}

} // namespace symshape
