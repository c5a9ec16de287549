// Not public. Records on a thread's stack that the thread is calling user code on behalf of an
// owner, such as a scheduler. When that code calls back into the library, the call reads them, so
// that it does not wait for its own thread.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_
#define TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_

#include <utility>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

class Frames;

class Frame {
 public:
  enum class Kind { kPass, kCallback, kDestructor, kStop };

  Frame(const Frames& owner, Kind kind, TimerId id = {});
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() { thread_.innermost_frame = outer_; }  // The owner may be gone by now.

  TimerId id() const { return id_; }

 private:
  friend Frames;

  const Frames* const owner_;
  const Kind kind_;
  const TimerId id_;
  ThreadState& thread_;
  const Frame* const outer_ = std::exchange(thread_.innermost_frame, this);
};

// One owner's frames. Each method looks only at those of the calling thread.
class Frames {
 public:
  Frames() = default;
  Frames(const Frames&) = delete;
  Frames& operator=(const Frames&) = delete;

  bool Inside() const { return Innermost() != nullptr; }

  // Null if there is none.
  const Frame* Innermost(Frame::Kind kind) const {
    const Frame* frame = Innermost();
    while (frame != nullptr && frame->kind_ != kind) frame = FirstFrom(frame->outer_);
    return frame;
  }
  const Frame* Outermost(Frame::Kind kind) const {
    const Frame* outermost = nullptr;
    for (const Frame* frame = Innermost(); frame != nullptr; frame = FirstFrom(frame->outer_)) {
      if (frame->kind_ == kind) outermost = frame;
    }
    return outermost;
  }

  // True in that timer's callback, and in its callable's destructor.
  bool InsideTimer(TimerId id) const {
    const Frame* frame = Innermost();
    while (frame != nullptr && frame->id_ != id) frame = FirstFrom(frame->outer_);
    return frame != nullptr;
  }

 private:
  friend Frame;

  const Frame* Innermost() const { return FirstFrom(this_thread_().innermost_frame); }
  const Frame* FirstFrom(const Frame* frame) const {
    while (frame != nullptr && frame->owner_ != this) frame = frame->outer_;
    return frame;
  }

  // A plugin may have its own copy of the library, with other thread-local variables. This is the
  // function of the copy that made the owner.
  ThreadState& (*const this_thread_)() = ThisThread;
};

inline Frame::Frame(const Frames& owner, Kind kind, TimerId id)
    : owner_(&owner), kind_(kind), id_(id), thread_(owner.this_thread_()) {}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_
