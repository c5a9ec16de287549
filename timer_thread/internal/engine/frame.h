// Not public. Marks on a thread's stack that say: this thread is calling user code for a scheduler.
// A call that comes back into the library reads them, so as not to wait for itself.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_
#define TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

class Runner;

class Frame {
 public:
  enum class Kind { kPass, kCallback, kStop };

  Frame(const void* owner, Kind kind, TimerId id = {}, Runner* runner = nullptr)
      : owner_(owner), kind_(kind), id_(id), runner_(runner), outer_(ThisThread().innermost_frame) {
    ThisThread().innermost_frame = this;
  }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() { ThisThread().innermost_frame = outer_; }

  static bool Inside(const void* owner) {
    return Find(owner, [](const Frame&) { return true; }) != nullptr;
  }

  static bool Inside(const void* owner, Kind kind) {
    return Find(owner, [kind](const Frame& frame) { return frame.kind_ == kind; }) != nullptr;
  }

  static bool InsideCallbackOf(const void* owner, TimerId id) {
    return Find(owner, [id](const Frame& frame) { return frame.id_ == id; }) != nullptr;
  }

  static TimerId CurrentTimer(const void* owner) {
    const Frame* found =
        Find(owner, [](const Frame& frame) { return frame.kind_ == Kind::kCallback; });
    return found != nullptr ? found->id_ : TimerId();
  }

  // Of the innermost callback of any scheduler, or null.
  static Runner* CurrentRunner() {
    const Frame* frame = ThisThread().innermost_frame;
    while (frame != nullptr && frame->runner_ == nullptr) frame = frame->outer_;
    return frame != nullptr ? frame->runner_ : nullptr;
  }

 private:
  template <class Matches>
  static const Frame* Find(const void* owner, Matches matches) {
    const Frame* frame = ThisThread().innermost_frame;
    while (frame != nullptr && !(frame->owner_ == owner && matches(*frame))) frame = frame->outer_;
    return frame;
  }

  const void* const owner_;
  const Kind kind_;
  const TimerId id_;
  Runner* const runner_;
  const Frame* const outer_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_
