// strand.wrap must either keep a timeout in its strand, or be refused at compile time.

#include <asio/bind_cancellation_slot.hpp>
#include <asio/io_context_strand.hpp>
#include <asio/read.hpp>

#include "timer_thread/integrations/asio.h"

void Read(asio::posix::stream_descriptor& socket, asio::io_context::strand& strand,
          timer_thread::Scheduler& timers, asio::mutable_buffer buffer) {
  // Inside another adapter, which must not hide it.
  auto handler = asio::bind_cancellation_slot(asio::cancellation_slot(),
                                              strand.wrap([](asio::error_code, size_t) {}));
  asio::async_read(socket, buffer,
                   timer_thread::WithTimeout(timers, std::chrono::seconds(1), handler));
}
