// A thread-per-core client. Each thread has an io_context and a scheduler of its own, so a request
// and its timeout never leave their thread. The server, on loopback, ignores every tenth request.

#include <algorithm>
#include <asio/awaitable.hpp>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/write.hpp>
#include <chrono>
#include <exception>
#include <functional>
#include <iostream>
#include <thread>
#include <utility>
#include <vector>

#include "timer_thread/integrations/asio.h"

namespace {

using namespace std::chrono_literals;
using asio::use_awaitable;
using asio::ip::tcp;

constexpr int kCallsPerThread = 100;

bool IsIgnored(char request) { return request % 10 == 0; }

struct Totals {
  int replies = 0;
  int timeouts = 0;
  int early_timeouts = 0;
  timer_thread::Stats timers;
};

asio::awaitable<void> MakeCalls(tcp::socket socket, timer_thread::Scheduler& timers,
                                Totals& totals) {
  for (char request = 0; request < kCallsPerThread; ++request) {
    co_await asio::async_write(socket, asio::buffer(&request, 1), use_awaitable);
    // The two limits keep the example both quick and sure of its result on a busy machine.
    const std::chrono::milliseconds limit = IsIgnored(request) ? 10ms : 30s;
    const timer_thread::TimePoint deadline = timers.DeadlineAfter(limit);
    char reply = 0;
    asio::error_code error;
    co_await socket.async_read_some(
        asio::buffer(&reply, 1),
        timer_thread::WithTimeout(timers, limit, asio::redirect_error(use_awaitable, error)));
    if (!error) {
      if (reply == request) ++totals.replies;
    } else if (error == asio::error::timed_out) {
      ++totals.timeouts;
      if (timers.Now() < deadline) ++totals.early_timeouts;
    } else {
      throw asio::system_error(error);
    }
  }
}

void RunClient(const tcp::endpoint& server, Totals& totals) {
  asio::io_context io(1);
  const auto driver = timer_thread::AsioDriver::Create(io).value();
  tcp::socket socket(io);
  socket.connect(server);
  asio::co_spawn(io, MakeCalls(std::move(socket), driver->scheduler(), totals),
                 [&](const std::exception_ptr& error) {
                   driver->Stop();  // Lets run() return.
                   if (error) std::rethrow_exception(error);
                 });
  io.run();
  totals.timers = driver->scheduler().GetStats();
}

void ServeOneConnection(tcp::socket socket) {
  asio::error_code end;
  for (char request = 0; socket.read_some(asio::buffer(&request, 1), end) == 1;) {
    if (!IsIgnored(request)) socket.write_some(asio::buffer(&request, 1));
  }
}

}  // namespace

int main() {
  asio::io_context server_io;
  tcp::acceptor acceptor(server_io, {asio::ip::address_v4::loopback(), 0});
  std::vector<Totals> loops(std::clamp(std::thread::hardware_concurrency(), 2U, 8U));
  std::vector<std::thread> threads;
  for (Totals& totals : loops) {
    threads.emplace_back(RunClient, acceptor.local_endpoint(), std::ref(totals));
    threads.emplace_back(ServeOneConnection, acceptor.accept());
  }
  for (std::thread& thread : threads) thread.join();

  bool ok = true;
  for (const Totals& totals : loops) {
    std::cout << totals.replies << " replies, " << totals.timeouts << " timeouts ("
              << totals.early_timeouts << " early); " << totals.timers.cancelled
              << " timers cancelled, " << totals.timers.fired << " fired\n";
    ok = ok && totals.replies == 90 && totals.timeouts == 10 && totals.early_timeouts == 0 &&
         totals.timers.cancelled == 90 && totals.timers.fired == 10;
  }
  return ok ? 0 : 1;
}
