// Not public. What wakes a sleeping driver. wakeup.h says when it must ring.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_WAKER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_WAKER_H_

namespace timer_thread::internal {

// This base class serves a driver that never sleeps. No method of a waker waits for another thread.
class Waker {
 public:
  Waker() = default;
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  virtual ~Waker() = default;

  // False if Ring would change nothing.
  virtual bool NeedsRing() const { return false; }

  // For any thread. Once it has returned, the driver will look at the marks before it sleeps on.
  virtual void Ring() {}

  // For Stop: a thread wakes up to end, and a descriptor falls quiet.
  virtual void Dismiss() { Ring(); }
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_WAKER_H_
