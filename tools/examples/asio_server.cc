// A server on four threads and one io_context, with request timeouts, idle connections and a
// graceful shutdown. It answers each line with the same line. Its clients, on loopback, are below.

#include <asio.hpp>
#include <chrono>
#include <cstdint>
#include <exception>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "timer_thread/idle_tracker.h"
#include "timer_thread/integrations/asio.h"

namespace {

using namespace std::chrono_literals;
using asio::use_awaitable;
using asio::ip::tcp;
using timer_thread::IdleTracker;

struct Limits {
  std::chrono::milliseconds idle;     // Between requests.
  std::chrono::milliseconds request;  // From a request's first byte to the end of its reply.
};

// Only its strand, which is the socket's executor, touches a connection.
struct Connection {
  explicit Connection(tcp::socket accepted) : socket(std::move(accepted)) {}

  // A request in progress may finish, or time out.
  void CloseBetweenRequests(const char* why) {
    farewell = why;
    if (between_requests) socket.cancel();
  }

  tcp::socket socket;
  bool between_requests = false;
  const char* farewell = nullptr;
};

class Server {
 public:
  Server(asio::io_context& io, Limits limits)
      : io_(io),
        limits_(limits),
        driver_(timer_thread::AsioDriver::Create(io).value()),
        idle_(IdleTracker::Create(driver_->scheduler(), limits.idle, limits.idle / 10,
                                  [this](uint64_t id) { Close(id, "idle\n"); })
                  .value()),
        acceptor_(asio::make_strand(io), {asio::ip::address_v4::loopback(), 0}),
        endpoint_(acceptor_.local_endpoint()) {
    asio::co_spawn(acceptor_.get_executor(), Accept(), asio::detached);
  }

  tcp::endpoint endpoint() const { return endpoint_; }

  // io_context::run returns once the requests in progress have ended.
  void ShutDown() {
    asio::post(acceptor_.get_executor(), [this] { acceptor_.close(); });
  }

 private:
  asio::awaitable<void> Accept() {
    uint64_t count = 0;
    while (acceptor_.is_open()) {
      asio::error_code error;
      tcp::socket socket(asio::make_strand(io_));
      co_await acceptor_.async_accept(socket, asio::redirect_error(use_awaitable, error));
      if (!error) {
        Add(count++, std::make_shared<Connection>(std::move(socket)));
      } else if (acceptor_.is_open()) {  // Out of descriptors, perhaps.
        co_await AsyncSleepFor(driver_->scheduler(), 100ms, use_awaitable);
      }
    }
    std::unique_lock lock(mutex_);
    accepting_ = false;
    for (const auto& [id, connection] : connections_) PostClose(connection, "shutdown\n");
    StopIfDrained(lock);
  }

  void Add(uint64_t id, const std::shared_ptr<Connection>& connection) {
    {
      const std::lock_guard lock(mutex_);
      connections_[id] = connection;
    }
    const IdleTracker::Handle handle = idle_->Add(id).value();
    asio::co_spawn(connection->socket.get_executor(), Serve(connection, handle),
                   [this, id, handle](const std::exception_ptr& /*the peer has gone*/) {
                     idle_->Remove(handle);
                     std::unique_lock lock(mutex_);
                     connections_.erase(id);
                     StopIfDrained(lock);
                   });
  }

  asio::awaitable<void> Serve(std::shared_ptr<Connection> connection, IdleTracker::Handle handle) {
    timer_thread::Scheduler& timers = driver_->scheduler();
    tcp::socket& socket = connection->socket;
    std::string input;
    asio::error_code error;
    auto token = asio::redirect_error(use_awaitable, error);
    for (;;) {
      if (input.empty()) {
        if (connection->farewell != nullptr) break;
        connection->between_requests = true;
        co_await socket.async_wait(tcp::socket::wait_read, token);
        connection->between_requests = false;
        if (error) break;
      }
      idle_->Touch(handle);

      // The steps of a request share one deadline.
      const timer_thread::TimePoint deadline = timers.DeadlineAfter(limits_.request);
      const size_t size = co_await asio::async_read_until(
          socket, asio::dynamic_buffer(input, 4096), '\n', WithDeadline(timers, deadline, token));
      if (error == asio::error::timed_out) connection->farewell = "timeout\n";
      if (error) break;
      co_await asio::async_write(socket, asio::buffer(input, size),
                                 WithDeadline(timers, deadline, token));
      if (error) co_return;
      input.erase(0, size);
    }
    if (connection->farewell == nullptr) co_return;
    co_await asio::async_write(socket, asio::buffer(std::string_view(connection->farewell)),
                               WithTimeout(timers, limits_.request, token));
  }

  // The tracker calls this on any of the loop's threads, and in no strand.
  void Close(uint64_t id, const char* why) {
    const std::lock_guard lock(mutex_);
    if (const auto found = connections_.find(id); found != connections_.end())
      PostClose(found->second, why);
  }

  static void PostClose(const std::shared_ptr<Connection>& connection, const char* why) {
    asio::post(connection->socket.get_executor(),
               [connection, why] { connection->CloseBetweenRequests(why); });
  }

  // The driver stops last, since that aborts all timeouts. Stop waits for a running callback, and
  // the tracker's callback takes mutex_, so the lock must be released first.
  void StopIfDrained(std::unique_lock<std::mutex>& lock) {
    const bool drained = !accepting_ && connections_.empty();
    lock.unlock();
    if (drained) driver_->Stop();
  }

  asio::io_context& io_;
  const Limits limits_;
  const std::unique_ptr<timer_thread::AsioDriver> driver_;
  const std::unique_ptr<IdleTracker> idle_;
  tcp::acceptor acceptor_;
  const tcp::endpoint endpoint_;

  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Connection>> connections_;  // Guarded by mutex_.
  bool accepting_ = true;                                        // Guarded by mutex_.
};

// Runs a server on four threads while `clients` talks to it.
template <class Clients>
void WithServer(Limits limits, Clients clients) {
  asio::io_context io;
  Server server(io, limits);
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread([&io] { io.run(); });
  clients(server);
  server.ShutDown();
  for (std::thread& thread : threads) thread.join();
}

class Client {
 public:
  explicit Client(const Server& server) { stream_.connect(server.endpoint()); }

  // Sends `text`, and returns whether the server's next line is `expected`.
  bool Exchange(const char* text, const char* expected) {
    stream_ << text << std::flush;
    std::string line;
    std::getline(stream_, line);
    std::cout << "expected \"" << expected << "\", got \"" << line << "\"\n";
    return line == expected;
  }

 private:
  tcp::iostream stream_;
};

}  // namespace

// In each scene only the limit that it shows is short, so a busy machine does not change the
// result.
int main() {
  bool ok = true;
  WithServer({.idle = 30s, .request = 50ms},
             [&](Server& server) { ok &= Client(server).Exchange("half a reque", "timeout"); });
  WithServer({.idle = 50ms, .request = 30s},
             [&](Server& server) { ok &= Client(server).Exchange("", "idle"); });
  WithServer({.idle = 30s, .request = 30s}, [&](Server& server) {
    Client resting(server);
    Client busy(server);
    ok &= resting.Exchange("hello\n", "hello");
    ok &= busy.Exchange("one\ntw", "one");
    server.ShutDown();
    ok &= resting.Exchange("", "shutdown");
    ok &= busy.Exchange("o\n", "two");
    ok &= busy.Exchange("", "shutdown");
  });
  return ok ? 0 : 1;
}
