version: v2
plugins:
  - local: [scripts/tool, protoc-gen-go]
    out: .
    opt: module=github.com/perkey/perkey
  - local: [scripts/tool, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/perkey/perkey
