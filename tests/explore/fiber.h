// A stack to run a modelled thread on. Only the set-up uses ucontext, whose switch makes a system
// call; every later switch is a _longjmp.

#ifndef TESTS_EXPLORE_FIBER_H_
#define TESTS_EXPLORE_FIBER_H_

#include <ucontext.h>

#include <array>
#include <csetjmp>
#include <cstddef>
#include <utility>

namespace timer_thread::explore {

class Fiber {
 public:
  // The next switch to this fiber calls `entry`, which must not return. Whatever was on the stack
  // is abandoned, with no unwinding.
  void Restart(void (*entry)()) {
    entry_ = entry;
    target_ = &base_;
    if (!std::exchange(has_base_, true)) MarkBase();
  }

  // Saves the caller's place in `from`, and returns when that is switched to.
  static void Switch(Fiber& from, Fiber& to) {
    from.target_ = &from.suspended_;
    if (_setjmp(from.suspended_) == 0) _longjmp(*to.target_, 1);
  }

 private:
  void MarkBase() {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stack_.data(), 0, stack_.size()};
    makecontext(&context, Base, 0);
    starting_ = this;
    if (_setjmp(suspended_) == 0) setcontext(&context);
  }

  static void Base() {
    Fiber* volatile const self = starting_;
    if (_setjmp(self->base_) == 0) _longjmp(self->suspended_, 1);
    self->entry_();
  }

  static inline Fiber* starting_ = nullptr;

  alignas(16) std::array<std::byte, size_t{256} * 1024> stack_;
  bool has_base_ = false;
  void (*entry_)() = nullptr;
  std::jmp_buf base_;
  std::jmp_buf suspended_;
  std::jmp_buf* target_ = nullptr;
};

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_FIBER_H_
