//===- Processor.cpp - The processors that code is made for ---------------===//

#include "Processor.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace llvm;

namespace symshape {

/// The best of each architecture first. On AArch64 a vector is a pair of NEON
/// registers: its 32 then hold the tiles of AVX2's 16, and its pipes stay full.
static constexpr Processor kProcessors[] = {
    {Triple::x86_64, "x86-64-v4", "x86-64-v4", 512},
    {Triple::x86_64, "x86-64-v3", "x86-64-v3", 256},
    {Triple::x86_64, "x86-64", "x86-64", 128},
    {Triple::aarch64, "aarch64", "generic", 256}};

static bool runsHere(const Processor &processor) {
  SmallVector<StringRef> needed;
  X86::getFeaturesForCPU(processor.name, needed);
  StringMap<bool> present = sys::getHostCPUFeatures();
  return none_of(needed, [&](StringRef feature) {
    return present.contains(feature) && !present.at(feature);
  });
}

Expected<Processor> chooseProcessor(const CompileOptions &options) {
  bool isCross = !options.triple.empty();
  Triple triple(
      Triple::normalize(isCross ? options.triple : sys::getProcessTriple()));
  auto levels = filter_to_vector(kProcessors, [&](const Processor &level) {
    return level.architecture == triple.getArch();
  });
  if (levels.empty() || !triple.isOSLinux() ||
      (triple.hasEnvironment() && triple.getEnvironment() != Triple::GNU))
    return createStringError("cannot compile for '" + triple.str() +
                             "'; choose x86_64-linux-gnu or aarch64-linux-gnu");

  bool isForThisCPU = !isCross && options.target == Target::CPU;
  for (const Processor &level : levels)
    if (options.cpu.empty() ? isForThisCPU && triple.isX86() && runsHere(level)
                            : options.cpu == level.name)
      return level;
  if (options.cpu.empty())
    return levels.back();
  return createStringError(
      "unknown CPU '" + options.cpu + "'; choose from " +
      join(map_range(levels, std::mem_fn(&Processor::name)), ", "));
}

} // namespace symshape
