//===- Tool.h - What the tools that link LLVM start with --------*- C++ -*-===//

#ifndef SYMSHAPE_TOOLS_TOOL_H
#define SYMSHAPE_TOOLS_TOOL_H

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>

namespace symshape {

/// Makes a lack of memory or disk an error, where LLVM would abort.
class InitTool {
public:
  InitTool(int &argc, char **&argv) : init(argc, argv) {
    std::signal(SIGXFSZ, SIG_IGN);
    llvm::install_bad_alloc_error_handler(
        [](void *, const char *, bool) { stop("out of memory"); });
    llvm::install_fatal_error_handler(
        [](void *, const char *reason, bool) { stop(reason); });
    llvm::cl::SetVersionPrinter(
        [](llvm::raw_ostream &os) { os << "symshape " SYMSHAPE_VERSION "\n"; });
  }

private:
  [[noreturn]] static void stop(const char *reason) {
    llvm::errs() << "error: " << reason << '\n';
    // These remove the files that are half written.
    llvm::sys::RunInterruptHandlers();
    std::_Exit(EXIT_FAILURE);
  }

  llvm::InitLLVM init;
};

} // namespace symshape

#endif // SYMSHAPE_TOOLS_TOOL_H
