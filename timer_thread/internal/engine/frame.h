// Not public. Records on a thread's stack that the thread is calling user code on behalf of an
// owner, such as a scheduler. When that code calls back into the library, the call reads them, so
// that it does not wait for its own thread.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_
#define TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

// One owner's frames. Each method looks only at those of the calling thread.
class Frames {
 public:
  enum class Kind { kPass, kCallback, kDestructor, kStop };

  Frames() = default;
  Frames(const Frames&) = delete;
  Frames& operator=(const Frames&) = delete;

  bool Inside() const;

  // Null if there is none.
  const Frame* Innermost(Kind kind) const;
  const Frame* Outermost(Kind kind) const;

  // True in that timer's callback, and in its callable's destructor.
  bool InsideTimer(TimerId id) const;

 private:
  friend Frame;

  template <class Matches>
  const Frame* Find(Matches matches) const;

  // A plugin may have its own copy of the library, with other thread-local variables. This is the
  // function of the copy that made the owner.
  ThreadState& (*const this_thread_)() = ThisThread;
};

class Frame {
 public:
  Frame(const Frames& owner, Frames::Kind kind, TimerId id = {})
      : owner_(&owner), kind_(kind), id_(id), thread_(owner.this_thread_()) {
    thread_.innermost_frame = this;
  }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() { thread_.innermost_frame = outer_; }  // The owner may be gone by now.

  TimerId id() const { return id_; }

 private:
  friend Frames;

  const Frames* const owner_;
  const Frames::Kind kind_;
  const TimerId id_;
  ThreadState& thread_;
  const Frame* const outer_ = thread_.innermost_frame;
};

template <class Matches>
const Frame* Frames::Find(Matches matches) const {
  const Frame* frame = this_thread_().innermost_frame;
  while (frame != nullptr && !(frame->owner_ == this && matches(*frame))) frame = frame->outer_;
  return frame;
}

inline bool Frames::Inside() const {
  return Find([](const Frame& /*frame*/) { return true; }) != nullptr;
}

inline const Frame* Frames::Innermost(Kind kind) const {
  return Find([kind](const Frame& frame) { return frame.kind_ == kind; });
}

inline const Frame* Frames::Outermost(Kind kind) const {
  const Frame* outermost = nullptr;
  Find([&](const Frame& frame) {
    if (frame.kind_ == kind) outermost = &frame;
    return false;
  });
  return outermost;
}

inline bool Frames::InsideTimer(TimerId id) const {
  return Find([id](const Frame& frame) { return frame.id_ == id; }) != nullptr;
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_
