// RPC clients call an unreliable server over loopback TCP. client.h is the part to learn from.

#include <cstdlib>
#include <deque>
#include <iostream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "timer_thread/timer_thread.h"
#include "tools/demo/client.h"
#include "tools/demo/server.h"

ABSL_FLAG(int, calls, 100'000, "How many calls to make in all.");
ABSL_FLAG(int, connections, 4, "How many connections share them. Each has three threads.");
ABSL_FLAG(int, in_flight, 32, "The most calls that one connection has open at a time.");
ABSL_FLAG(absl::Duration, timeout, absl::Milliseconds(50),
          "A call fails if it has no reply after this long, such as 50ms or 2s.");
ABSL_FLAG(absl::Duration, backup_after, absl::Milliseconds(10),
          "A call sends its request again if it has no reply after this long.");
ABSL_FLAG(double, drop_percent, 4, "The share of requests that the server never answers.");
ABSL_FLAG(double, slow_percent, 4, "The share of requests that it answers after a delay.");
ABSL_FLAG(absl::Duration, max_delay, absl::Milliseconds(100),
          "Each delay is random, up to this long.");

namespace demo {
namespace {

using timer_thread::TimerThread;

constexpr int kCallsOfHangUp = 20;

void ParseFlags(int argc, char** argv) {
  absl::FlagsUsageConfig help;
  help.contains_help_flags = [](absl::string_view file) { return absl::EndsWith(__FILE__, file); };
  help.normalize_filename = [](absl::string_view file) {
    return std::string(absl::EndsWith(__FILE__, file) ? "tools/demo/main.cc" : file);
  };
  absl::SetFlagsUsageConfig(help);
  absl::SetProgramUsageMessage(
      "calls an unreliable server over loopback TCP, with a timeout and a backup request for each "
      "call.\nIt fails unless every call ends exactly once and no timeout comes early.");
  if (const std::vector<char*> rest = absl::ParseCommandLine(argc, argv); rest.size() > 1) {
    std::cerr << "ERROR: unexpected argument '" << rest[1] << "'; see --help\n";
    std::exit(1);
  }
}

template <class T>
T Checked(const absl::Flag<T>& flag, T least, T most) {
  const T value = absl::GetFlag(flag);
  if (value >= least && value <= most) return value;
  std::cerr << "ERROR: --" << absl::GetFlagReflectionHandle(flag).Name() << " is " << value
            << ", but must be from " << least << " to " << most << "\n";
  std::exit(1);
}

absl::Duration Checked(const absl::Flag<absl::Duration>& flag) {
  return Checked(flag, absl::ZeroDuration(), absl::Hours(1));
}

// A call that is not made, or never ends, shows in the totals.
void StartCall(Client& client) {
  if (const absl::Status status = client.StartCall(); !status.ok()) std::cerr << status << "\n";
}

void MakeCalls(Client& client, int calls, size_t in_flight) {
  for (; calls > 0 && client.AwaitFewerCallsThan(in_flight); --calls) StartCall(client);
  client.AwaitFewerCallsThan(1);
}

// Closes a connection to a silent server, with calls in flight. The
// other connections go on using the scheduler.
void HangUp(timer_thread::Scheduler& timers, const ClientOptions& options, Totals& totals) {
  const auto [client_fd, server_fd] = ConnectOverLoopback();
  const Channel silent_server(server_fd);
  Client client(client_fd, timers, options, totals);
  for (int i = 0; i < kCallsOfHangUp; ++i) StartCall(client);
}

bool Report(int calls, absl::Duration took, const Totals& totals, const Totals& hung_up,
            int64_t abandoned, const timer_thread::Stats& stats) {
  const auto late = [&](double percent) {
    return absl::FromChrono(stats.lateness.Percentile(percent));
  };
  std::cout << "calls         " << calls << " in " << absl::Trunc(took, absl::Milliseconds(1))
            << "\nsuccesses     " << totals.successes << "\ntimeouts      " << totals.timeouts
            << "\nbackups       " << totals.backups << "\nabandoned     " << abandoned
            << " requests, which the server could not answer within their budget"
            << "\nclosed        " << hung_up.closed << " calls in flight, with one more connection"
            << "\ntimers        " << stats.scheduled << " armed, " << stats.cancelled
            << " cancelled, " << stats.fired << " fired"
            << "\nlateness      p50 " << late(50) << ", p99 " << late(99) << ", max " << late(100)
            << "\nwake-ups      " << stats.wakeups << "\ntimer memory  "
            << stats.memory_bytes / 1000 << " kB\n";

  const int64_t unended = calls - totals.successes - totals.timeouts + kCallsOfHangUp -
                          hung_up.timeouts - hung_up.closed;
  const int64_t ended_twice = totals.ended_twice + hung_up.ended_twice;
  const int64_t early = totals.early_timeouts + hung_up.early_timeouts;
  if (unended == 0 && ended_twice == 0 && early == 0) {
    std::cout << "OK: every call ended exactly once, and no timeout came early\n";
    return true;
  }
  std::cout << "FAILED: " << unended << " calls never ended, " << ended_twice
            << " ended twice, and " << early << " timed out early\n";
  return false;
}

bool Run() {
  const int calls = Checked(FLAGS_calls, 1, 1'000'000'000);
  const int connections = Checked(FLAGS_connections, 1, 256);
  const auto in_flight = static_cast<size_t>(Checked(FLAGS_in_flight, 1, 100'000));
  const ClientOptions client_options = {absl::ToChronoNanoseconds(Checked(FLAGS_timeout)),
                                        absl::ToChronoNanoseconds(Checked(FLAGS_backup_after))};
  const ServerOptions server_options = {Checked(FLAGS_drop_percent, 0.0, 100.0),
                                        Checked(FLAGS_slow_percent, 0.0, 100.0),
                                        Checked(FLAGS_max_delay)};

  // The server has a scheduler of its own, so that the figures are the clients' alone.
  const std::unique_ptr<TimerThread> client_timers = TimerThread::Create().value();
  const std::unique_ptr<TimerThread> server_timers = TimerThread::Create().value();
  Totals totals;
  std::deque<Server> servers;
  std::deque<Client> clients;
  std::vector<std::thread> callers;
  const timer_thread::TimePoint start = client_timers->Now();
  for (int i = 0; i < connections; ++i) {
    const auto [client_fd, server_fd] = ConnectOverLoopback();
    servers.emplace_back(server_fd, *server_timers, server_options);
    Client& client = clients.emplace_back(client_fd, *client_timers, client_options, totals);
    callers.emplace_back(MakeCalls, std::ref(client), (calls + i) / connections, in_flight);
  }

  Totals hung_up;
  HangUp(*client_timers, client_options, hung_up);

  for (std::thread& caller : callers) caller.join();
  clients.clear();
  int64_t abandoned = 0;
  for (const Server& server : servers) abandoned += server.abandoned();
  return Report(calls, absl::FromChrono(client_timers->Now() - start), totals, hung_up, abandoned,
                client_timers->GetStats());
}

}  // namespace
}  // namespace demo

int main(int argc, char** argv) {
  demo::ParseFlags(argc, argv);
  return demo::Run() ? 0 : 1;
}
