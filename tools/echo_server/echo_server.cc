// An echo server on loopback. One thread, one epoll loop: a PollableScheduler puts its timerfd in
// the loop, and two IdleTrackers run on that scheduler. One closes the clients that we have not
// read from (read idleness); the other pings those that we have not written to (write idleness).

#include <arpa/inet.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <memory>
#include <unordered_map>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/time/time.h"
#include "timer_thread/idle_tracker.h"
#include "timer_thread/pollable_scheduler.h"

ABSL_FLAG(uint16_t, port, 0, "The port on 127.0.0.1; 0 takes a free one.");
ABSL_FLAG(absl::Duration, limit, absl::Seconds(10), "Close a client that is silent for this long.");
ABSL_FLAG(absl::Duration, ping, absl::ZeroDuration(),
          "Send \"ping\" to a client whenever it has been sent nothing for this long; 0 is never.");
ABSL_FLAG(absl::Duration, tick, absl::Milliseconds(250), "How much later than these it may be.");
ABSL_FLAG(uint32_t, max_clients, 1000, "Further clients wait to be accepted.");
ABSL_FLAG(absl::Duration, run_for, absl::Minutes(10), "Exit after this long.");

namespace {

using timer_thread::IdleTracker;
using timer_thread::PollableScheduler;

[[noreturn]] void Fail(const char* what, absl::string_view why) {
  std::cerr << "echo_server: " << what << ": " << why << "\n";
  std::exit(EXIT_FAILURE);
}

int Checked(const char* call, int result) {
  if (result < 0) Fail(call, std::strerror(errno));
  return result;
}

template <class T>
T Checked(const char* what, absl::StatusOr<T> result) {
  if (!result.ok()) Fail(what, result.status().message());
  return *std::move(result);
}

// It lives as long as the process, which closes the descriptors that are left.
class Server {
 public:
  // Returns the port.
  uint16_t Listen(uint16_t port) {
    sockaddr_in address = {};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(port);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    const int on = 1;
    Checked("setsockopt", setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)));
    Checked("bind", bind(listener_, generic, size));
    Checked("listen", listen(listener_, SOMAXCONN));
    Checked("getsockname", getsockname(listener_, generic, &size));
    return ntohs(address.sin_port);
  }

  void RunFor(absl::Duration duration) {
    bool done = false;
    const timer_thread::TimerId end = timers_->ScheduleAfter(duration, [&] { done = true; });
    if (!end) Fail("--run_for", end.status().message());
    Watch(EPOLL_CTL_ADD, listener_, EPOLLIN);
    Watch(EPOLL_CTL_ADD, timers_->fd(), EPOLLIN);

    bool timers_waited = false;
    while (!done) {
      std::array<epoll_event, 256> events;
      const int count = epoll_wait(epoll_, events.data(), events.size(), -1);
      if (count < 0 && errno == EINTR) continue;
      const auto ready = static_cast<size_t>(Checked("epoll_wait", count));
      bool timers_due = false;
      for (size_t i = 0; i < ready; ++i) {
        const int fd = events[i].data.fd;
        if (fd == timers_->fd()) {
          timers_due = true;
        } else if (fd == listener_) {
          Accept();
        } else {
          Echo(fd);
        }
      }
      // Last, so that waiting input counts first, and no event is left for a closed client. A full
      // array may have left input behind; epoll reports the timers again after all of that.
      if (!timers_due) continue;
      timers_waited = ready == events.size() && !timers_waited;
      // One at a time: a tracker's run reports a whole batch, and sockets come before the next.
      if (!timers_waited) timers_->RunDueUpTo(1);
    }
  }

 private:
  struct Client {
    IdleTracker::Handle reads{};
    IdleTracker::Handle writes{};
    bool blocked = false;  // It waits for room to write, not for input.
  };

  void Watch(int operation, int fd, uint32_t events) const {
    epoll_event event = {};
    event.events = events;
    event.data.fd = fd;
    Checked("epoll_ctl", epoll_ctl(epoll_, operation, fd, &event));
  }

  void Accept() {
    const int fd = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK);
    const bool out_of_descriptors = fd < 0 && (errno == EMFILE || errno == ENFILE);
    if (out_of_descriptors && clients_.empty()) Checked("accept", fd);
    if (fd >= 0) {
      const auto key = static_cast<uint64_t>(fd);
      Client& client = clients_[fd];
      client.reads = Checked("IdleTracker::Add", read_idle_->Add(key));
      if (write_idle_) client.writes = Checked("IdleTracker::Add", write_idle_->Add(key));
      Watch(EPOLL_CTL_ADD, fd, EPOLLIN);
    }
    if (out_of_descriptors || clients_.size() >= absl::GetFlag(FLAGS_max_clients)) {
      Watch(EPOLL_CTL_MOD, listener_, 0);  // Until Close makes room.
    }
  }

  // Input is consumed only once it has been sent, so the server buffers nothing. A client that does
  // not read its echo therefore falls silent too.
  void Echo(int fd) {
    std::array<char, 16384> buffer;
    ssize_t bytes = recv(fd, buffer.data(), buffer.size(), MSG_PEEK);
    const bool has_input = bytes > 0;
    if (has_input) bytes = send(fd, buffer.data(), static_cast<size_t>(bytes), MSG_NOSIGNAL);
    if (bytes > 0) bytes = recv(fd, buffer.data(), static_cast<size_t>(bytes), 0);
    if (bytes == 0 || (bytes < 0 && errno != EAGAIN)) return Close(fd, "hung up");

    Client& client = clients_.at(fd);
    if (bytes > 0) {
      read_idle_->Touch(client.reads);
      if (write_idle_) write_idle_->Touch(client.writes);
    }
    const bool blocked = has_input && bytes < 0;
    if (std::exchange(client.blocked, blocked) != blocked) {
      Watch(EPOLL_CTL_MOD, fd, blocked ? EPOLLOUT : EPOLLIN);
    }
  }

  // A client with no room for a ping needs none, and epoll reports a broken connection.
  static void Ping(uint64_t fd) {
    constexpr absl::string_view kPing = "ping\n";
    send(static_cast<int>(fd), kPing.data(), kPing.size(), MSG_NOSIGNAL);
  }

  std::unique_ptr<IdleTracker> NewWriteTracker() const {
    const absl::Duration ping = absl::GetFlag(FLAGS_ping);
    if (ping == absl::ZeroDuration()) return nullptr;
    return Checked("--ping and --tick",
                   IdleTracker::CreateRepeating(*timers_, ping, absl::GetFlag(FLAGS_tick), Ping));
  }

  void Close(int fd, const char* why) {
    const Client& client = clients_.at(fd);
    read_idle_->Remove(client.reads);  // Harmless for one that has just been reported.
    if (write_idle_) write_idle_->Remove(client.writes);
    clients_.erase(fd);
    close(fd);
    Watch(EPOLL_CTL_MOD, listener_, EPOLLIN);
    std::cout << "client " << fd << " " << why << std::endl;
  }

  const int epoll_ = Checked("epoll_create1", epoll_create1(0));
  const int listener_ = Checked("socket", socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  std::unordered_map<int, Client> clients_;
  const std::unique_ptr<PollableScheduler> timers_ =
      Checked("PollableScheduler", PollableScheduler::Create());
  const std::unique_ptr<IdleTracker> read_idle_ = Checked(
      "--limit and --tick",
      IdleTracker::Create(*timers_, absl::GetFlag(FLAGS_limit), absl::GetFlag(FLAGS_tick),
                          [this](uint64_t fd) { Close(static_cast<int>(fd), "was silent"); }));
  const std::unique_ptr<IdleTracker> write_idle_ = NewWriteTracker();
};

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("echoes on 127.0.0.1, pings quiet clients and closes silent ones");
  const auto positional = absl::ParseCommandLine(argc, argv);
  if (positional.size() > 1) Fail(positional[1], "unexpected argument; see --helpfull");
  if (absl::GetFlag(FLAGS_max_clients) == 0) Fail("--max_clients", "must be at least 1");

  Server server;
  const uint16_t port = server.Listen(absl::GetFlag(FLAGS_port));
  std::cout << "listening on 127.0.0.1:" << port << std::endl;
  server.RunFor(absl::GetFlag(FLAGS_run_for));
}
