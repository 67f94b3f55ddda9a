"""The gRPC server and client. Protobuf messages stay inside this package."""
