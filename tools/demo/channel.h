// The demo's wire: a loopback TCP connection that carries messages of one fixed size.

#ifndef TOOLS_DEMO_CHANNEL_H_
#define TOOLS_DEMO_CHANNEL_H_

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <utility>

namespace demo {

using CallId = uint64_t;

struct Message {
  CallId id = 0;
  // In a request, the time that the caller has left. The deadline itself would mean nothing on
  // another machine's monotonic clock.
  std::chrono::nanoseconds budget{0};
};

// Returns the two ends of a new connection. Ends the program if the system refuses.
inline std::pair<int, int> ConnectOverLoopback() {
  const auto check = [](int result, const char* call) {
    if (result >= 0) return result;
    std::perror(call);
    std::_Exit(1);
  };
  sockaddr_in loopback = {};
  loopback.sin_family = AF_INET;
  loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* address = reinterpret_cast<sockaddr*>(&loopback);
  socklen_t size = sizeof loopback;

  const int listener = check(socket(AF_INET, SOCK_STREAM, 0), "socket");
  check(bind(listener, address, size), "bind");
  check(listen(listener, 1), "listen");
  check(getsockname(listener, address, &size), "getsockname");
  const int client = check(socket(AF_INET, SOCK_STREAM, 0), "socket");
  check(connect(client, address, size), "connect");
  const int server = check(accept(listener, nullptr, nullptr), "accept");
  close(listener);
  for (const int fd : {client, server}) {
    const int on = 1;
    check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  }
  return {client, server};
}

class Channel {
 public:
  explicit Channel(int fd) : fd_(fd) {}
  ~Channel() { close(fd_); }

  // From any thread. A failure is one more lost message, which the caller's timeout covers.
  void Send(const Message& message) {
    const std::lock_guard lock(send_mutex_);
    send(fd_, &message, sizeof message, MSG_NOSIGNAL);
  }

  // From one thread. Empty once the connection has ended.
  std::optional<Message> Receive() const {
    Message message;
    if (recv(fd_, &message, sizeof message, MSG_WAITALL) != sizeof message) return std::nullopt;
    return message;
  }

  void Shutdown() const { shutdown(fd_, SHUT_RDWR); }

 private:
  const int fd_;
  std::mutex send_mutex_;
};

}  // namespace demo

#endif  // TOOLS_DEMO_CHANNEL_H_
