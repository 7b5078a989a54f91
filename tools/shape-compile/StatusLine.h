//===- StatusLine.h - Progress on a terminal --------------------*- C++ -*-===//

#ifndef SYMSHAPE_TOOLS_SHAPECOMPILE_STATUSLINE_H
#define SYMSHAPE_TOOLS_SHAPECOMPILE_STATUSLINE_H

#include "llvm/ADT/StringRef.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace symshape {

/// The current step and the seconds so far, redrawn in place on standard error.
class StatusLine {
public:
  ~StatusLine();

  void show(llvm::StringRef next);
  /// Erases the line until the next step.
  void hide();

private:
  void draw();

  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
  std::mutex mutex;
  std::condition_variable finished;
  bool isFinished = false;
  std::string step;
  std::thread ticker;
};

} // namespace symshape

#endif // SYMSHAPE_TOOLS_SHAPECOMPILE_STATUSLINE_H
