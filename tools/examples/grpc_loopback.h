// A gRPC server and its client on loopback. Both are generic, so that no .proto file is needed.

#ifndef TOOLS_EXAMPLES_GRPC_LOOPBACK_H_
#define TOOLS_EXAMPLES_GRPC_LOOPBACK_H_

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>

namespace example {

inline constexpr char kEcho[] = "/example.Service/Echo";
inline constexpr char kHang[] = "/example.Service/Hang";  // Never answers.

class Loopback {
 public:
  explicit Loopback(grpc::ChannelArguments arguments = {}) {
    int port = 0;
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
    builder.RegisterCallbackGenericService(&service_);
    server_ = builder.BuildAndStart();
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    channel_ = grpc::CreateCustomChannel("ipv4:127.0.0.1:" + std::to_string(port),
                                         grpc::InsecureChannelCredentials(), arguments);
  }

  ~Loopback() { server_->Shutdown(); }

  bool Connect() {
    return channel_->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(30));
  }

  // Calls `done` on one of gRPC's threads.
  void Call(const char* method, std::chrono::system_clock::time_point deadline,
            std::function<void(grpc::StatusCode)> done) {
    struct State {
      grpc::ClientContext context;
      grpc::Slice text{"ping"};
      grpc::ByteBuffer request{&text, 1};
      grpc::ByteBuffer reply;
    };
    auto* call = new State;
    call->context.set_deadline(deadline);
    grpc::GenericStub(channel_).UnaryCall(
        &call->context, method, {}, &call->request, &call->reply,
        [call, done = std::move(done)](const grpc::Status& status) {
          delete call;
          done(status.error_code());
        });
  }

 private:
  class Echo final : public grpc::ServerGenericBidiReactor {
   public:
    Echo() { StartRead(&message_); }

    void OnReadDone(bool ok) override {
      if (!ok) return Finish(grpc::Status::CANCELLED);
      StartWriteAndFinish(&message_, {}, grpc::Status::OK);
    }
    void OnDone() override { delete this; }

   private:
    grpc::ByteBuffer message_;
  };

  class Hang final : public grpc::ServerGenericBidiReactor {
    void OnCancel() override { Finish(grpc::Status::CANCELLED); }
    void OnDone() override { delete this; }
  };

  class Service final : public grpc::CallbackGenericService {
    grpc::ServerGenericBidiReactor* CreateReactor(
        grpc::GenericCallbackServerContext* context) override {
      if (context->method() == kEcho) return new Echo;
      return new Hang;
    }
  };

  Service service_;
  std::unique_ptr<grpc::Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace example

#endif  // TOOLS_EXAMPLES_GRPC_LOOPBACK_H_
