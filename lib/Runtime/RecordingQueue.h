//===- RecordingQueue.h - Record once, replay at any shape ------*- C++ -*-===//

#ifndef SYMSHAPE_LIB_RUNTIME_RECORDINGQUEUE_H
#define SYMSHAPE_LIB_RUNTIME_RECORDINGQUEUE_H

#include "Device.h"

#include <map>

namespace symshape::runtime {

/// The launches between two waits.
struct Batch {
  std::vector<const Sequence *> sequences;
  /// The slots of all launches, one after another.
  std::vector<int64_t> slots;
  /// One count for each launch.
  std::vector<int64_t> tasks;

  /// Calls `visit(launch, number, firstSlot)` for each launch, in order.
  template <typename Visitor>
  void forEachLaunch(Visitor visit) const {
    size_t number = 0, firstSlot = 0;
    for (const Sequence *sequence : sequences) {
      for (const Launch &launch : *sequence) {
        visit(launch, number++, firstSlot);
        firstSlot += 1 + launch.arguments.size();
      }
    }
  }
};

/// A device's commands for some list of sequences, at any shape.
class Recording {
public:
  virtual ~Recording() = default;
  /// Runs a batch of those sequences, and waits for it.
  virtual void replay(const Batch &batch) = 0;
};

/// Collects launches until a wait, and keeps a recording for each list of
/// sequences that it has seen.
class RecordingQueue : public Queue {
public:
  void launch(const Sequence &sequence, const int64_t *values,
              abi::Address status) override;
  void wait() override;
  void discard() override;

protected:
  /// The result may depend on the batch's sequences, and not on its numbers.
  virtual std::unique_ptr<Recording> record(const Batch &batch) = 0;

private:
  Batch pending;
  std::map<std::vector<const Sequence *>, std::unique_ptr<Recording>>
      recordings;
};

} // namespace symshape::runtime

#endif // SYMSHAPE_LIB_RUNTIME_RECORDINGQUEUE_H
