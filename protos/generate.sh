#!/usr/bin/env bash
# Regenerates robomdp/service/v1/. Generated code refuses a grpcio or protobuf older than its
# generator, so this version matches the lower bounds in pyproject.toml.
set -euo pipefail
cd "$(dirname "$0")/.."
uv run --quiet --no-project --isolated --with grpcio-tools==1.76.0 \
    python -m grpc_tools.protoc -I protos --python_out=. --pyi_out=. --grpc_python_out=. \
    protos/robomdp/service/v1/robomdp.proto
