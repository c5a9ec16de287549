// A server that knows nothing of timer_thread. It sleeps on a bthread, prints its own /vars, and
// ends.

#include <brpc/channel.h>
#include <brpc/server.h>
#include <bthread/bthread.h>
#include <gflags/gflags.h>

#include <iostream>

int main(int argc, char** argv) {
  GFLAGS_NAMESPACE::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  brpc::Server server;
  if (server.Start("127.0.0.1:0", nullptr) != 0) return 1;

  const auto sleep = [](void* result) -> void* {
    *static_cast<int*>(result) = bthread_usleep(1000);
    return nullptr;
  };
  int result = -1;
  bthread_t sleeper = 0;
  if (bthread_start_background(&sleeper, nullptr, sleep, &result) != 0) return 1;
  if (bthread_join(sleeper, nullptr) != 0 || result != 0) return 1;

  brpc::ChannelOptions options;
  options.protocol = "http";
  options.connect_timeout_ms = options.timeout_ms = 60000;
  brpc::Channel channel;
  if (channel.Init(server.listen_address(), &options) != 0) return 1;
  brpc::Controller controller;
  controller.http_request().uri() = "/vars";
  channel.CallMethod(nullptr, &controller, nullptr, nullptr, nullptr);
  std::cout << controller.response_attachment();
  return controller.Failed() ? 1 : 0;
}
