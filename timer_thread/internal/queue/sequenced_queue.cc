#include "timer_thread/internal/queue/sequenced_queue.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace timer_thread::queue {

void SequencedQueue::Push(Entry entry, Nanos now) {
  got_a_due_entry_ = got_a_due_entry_ || entry.deadline <= now;
  inner_->Push(entry, now);
}

size_t SequencedQueue::PopDue(Nanos now, absl::Span<Entry> out) {
  if (due_.empty()) {
    Gather(now);
    // On a wheel, that entry waits for no tick. Those that tie with it must not wait either.
    if (std::exchange(got_a_due_entry_, false)) {
      inner_->Hasten(now);
      Gather(now);
    }
    std::sort(due_.begin(), due_.end(), [](const SequencedEntry& a, const SequencedEntry& b) {
      return std::tie(a.deadline, a.sequence_number) > std::tie(b.deadline, b.sequence_number);
    });
  }
  size_t count = 0;
  for (; count < out.size() && !due_.empty(); due_.pop_back()) {
    out[count++] = {due_.back().deadline, due_.back().ticket};
  }
  constexpr size_t kCapacityToKeep = 1024;
  if (due_.empty() && due_.capacity() > kCapacityToKeep) due_ = std::vector<SequencedEntry>();
  return count;
}

void SequencedQueue::Gather(Nanos now) {
  std::array<Entry, 64> batch;
  size_t count = 0;
  do {
    count = inner_->PopDue(now, absl::MakeSpan(batch));
    for (size_t i = 0; i < count; ++i) {
      due_.push_back({batch[i].deadline, sequence_number_of_(batch[i].ticket), batch[i].ticket});
    }
  } while (count != 0 || inner_->NextWake() <= now);
}

}  // namespace timer_thread::queue
