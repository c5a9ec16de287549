// Not public. Marks on a thread's stack that say: this thread is calling user code for an owner,
// such as a scheduler. A call that comes back into the library reads them, so as not to wait for
// itself.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_
#define TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

class Runner;

// One owner's frames. Each method is about those of the calling thread.
class Frames {
 public:
  enum class Kind { kPass, kCallback, kDestructor, kStop };

  Frames() = default;
  Frames(const Frames&) = delete;
  Frames& operator=(const Frames&) = delete;

  bool Inside() const;
  const Frame* Innermost(Kind kind) const;

  // True in that timer's callback, or its callable's destructor.
  bool InsideTimer(TimerId id) const;

 private:
  friend Frame;

  template <class Matches>
  const Frame* Find(Matches matches) const;

  // That of the copy of the library that made the owner. A plugin's copy has other thread state.
  ThreadState& (*const this_thread_)() = ThisThread;
};

class Frame {
 public:
  Frame(const Frames& owner, Frames::Kind kind, TimerId id = {}, Runner* runner = nullptr)
      : owner_(&owner), kind_(kind), id_(id), runner_(runner), thread_(owner.this_thread_()) {
    thread_.innermost_frame = this;
  }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() { thread_.innermost_frame = outer_; }

  TimerId id() const { return id_; }
  Runner* runner() const { return runner_; }

 private:
  friend Frames;

  const Frames* const owner_;
  const Frames::Kind kind_;
  const TimerId id_;
  Runner* const runner_;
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

inline bool Frames::InsideTimer(TimerId id) const {
  return Find([id](const Frame& frame) { return frame.id_ == id; }) != nullptr;
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_FRAME_H_
