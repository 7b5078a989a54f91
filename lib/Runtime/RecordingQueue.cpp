//===- RecordingQueue.cpp - Record once, replay at any shape --------------===//

#include "RecordingQueue.h"

#include <algorithm>

namespace symshape::runtime {

static constexpr int kMaxRepeats = 32;
/// Each has an allocation, of which a device may allow as few as 4096.
static constexpr size_t kMaxRecordings = 1024;

void RecordingQueue::launch(const Sequence &sequence, const int64_t *values,
                            abi::Address status) {
  auto &[sequences, slots, tasks] = pending;
  // A loop then needs a few recordings, and not one for each trip count.
  if (sequences.size() >= kMaxRepeats &&
      std::count(sequences.begin(), sequences.end(), &sequence) == kMaxRepeats)
    wait();
  sequences.push_back(&sequence);
  for (const Launch &launch : sequence) {
    size_t first = slots.size();
    slots.resize(first + 1 + launch.arguments.size());
    gatherSlots(launch, values, status, &slots[first]);
    tasks.push_back(values[launch.tasks]);
  }
}

void RecordingQueue::wait() {
  if (pending.sequences.empty())
    return;
  auto found = recordings.find(pending.sequences);
  if (found == recordings.end()) {
    if (recordings.size() == kMaxRecordings)
      recordings.clear();
    found = recordings.emplace(pending.sequences, record(pending)).first;
    ++numRecordings;
  }
  found->second->replay(pending);
  discard();
}

void RecordingQueue::discard() {
  pending.sequences.clear();
  pending.slots.clear();
  pending.tasks.clear();
}

} // namespace symshape::runtime
