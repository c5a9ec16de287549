// gRPC 1.72 has this header.
