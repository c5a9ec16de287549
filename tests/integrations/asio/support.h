// What the tests of Asio share. They are compiled once for standalone Asio and once for Boost's.

#ifndef TIMER_THREAD_TESTS_INTEGRATIONS_ASIO_SUPPORT_H_
#define TIMER_THREAD_TESTS_INTEGRATIONS_ASIO_SUPPORT_H_

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <deque>
#include <future>
#include <random>
#include <string>
#include <utility>

#ifdef TIMER_THREAD_BOOST_ASIO
#include <boost/asio.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;
using SystemError = boost::system::system_error;
using asio::as_tuple;
inline constexpr auto kDeferred = asio::deferred;
inline constexpr int kUnsafeHint = BOOST_ASIO_CONCURRENCY_HINT_UNSAFE;
#else
#include <asio.hpp>
#include <asio/experimental/as_tuple.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/experimental/channel.hpp>
#include <asio/experimental/deferred.hpp>
#include <asio/experimental/parallel_group.hpp>
using ErrorCode = asio::error_code;
using SystemError = asio::system_error;
using asio::experimental::as_tuple;
inline constexpr asio::experimental::deferred_t kDeferred;
inline constexpr int kUnsafeHint = ASIO_CONCURRENCY_HINT_UNSAFE;
#endif

#include "tests/support/support.h"
#include "timer_thread/integrations/asio.h"

namespace timer_thread {

using asio::experimental::awaitable_operators::operator||;

using Results = std::vector<ErrorCode>;
using Transfer = std::pair<ErrorCode, size_t>;
using Transfers = std::vector<Transfer>;

inline const ErrorCode kSuccess;
inline const ErrorCode kAborted = asio::error::operation_aborted;
inline const ErrorCode kTimedOut = asio::error::timed_out;

// Most tests share these types of handler, because each type is slow to compile.
using Completion = absl::AnyInvocable<void(ErrorCode)>;
using ReadCompletion = absl::AnyInvocable<void(ErrorCode, size_t)>;

// The error that a coroutine ended with.
inline ErrorCode CodeOf(const std::exception_ptr& thrown) {
  try {
    if (thrown != nullptr) std::rethrow_exception(thrown);
  } catch (const SystemError& error) {
    return error.code();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  return kSuccess;
}

// A completion condition that gives async_read a step for each byte.
inline size_t OneByteAtATime(const ErrorCode& error, size_t /*so_far*/) { return error ? 0 : 1; }

inline auto On(asio::io_context& io, Completion completion, asio::cancellation_slot slot = {}) {
  return asio::bind_cancellation_slot(slot, asio::bind_executor(io, std::move(completion)));
}

// Calls `on_run` when it runs and `on_destroy` when it is destroyed.
inline Completion Watched(std::function<void()> on_run, std::function<void()> on_destroy) {
  return [callback = WithDestructor(std::move(on_run), std::move(on_destroy))](ErrorCode) mutable {
    callback();
  };
}

// Both ends of a connection. Asio watches only ours.
struct Wire {
  explicit Wire(const asio::any_io_executor& executor) : socket(executor) {
    int fds[2] = {};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    socket.assign(fds[0]);
    peer = fds[1];
  }
  ~Wire() { close(peer); }

  void Reply(size_t bytes = 1) const { EXPECT_EQ(write(peer, "1234", bytes), ssize_t(bytes)); }
  void Send(const std::string& text) const {
    EXPECT_EQ(write(peer, text.data(), text.size()), ssize_t(text.size()));
  }
  void HangUp() const { shutdown(peer, SHUT_RDWR); }
  asio::mutable_buffer buffer() { return asio::buffer(data); }

  asio::posix::stream_descriptor socket;
  int peer;
  char data[4] = {};
};

// More than Asio takes from epoll in two turns.
inline constexpr size_t kManyWires = 400;

// Forks as Asio asks. `before` runs while the fork is prepared, and `check` in the child.
inline bool HoldsInChildOf(asio::io_context& io, const std::function<bool()>& check,
                           const std::function<void()>& before = Nothing) {
  io.notify_fork(asio::io_context::fork_prepare);
  before();
  const pid_t child = fork();
  if (child == 0) {
    alarm(kPatience.count());
    io.notify_fork(asio::io_context::fork_child);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  io.notify_fork(asio::io_context::fork_parent);
  return status == 0;
}

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_INTEGRATIONS_ASIO_SUPPORT_H_
