# The race detector needs a C compiler.
need gcc libc6-dev curl

lint_version=2.15.0
"$(go env GOPATH)/bin/golangci-lint" version 2>/dev/null | grep -q "version $lint_version" ||
  GOBIN="$(go env GOPATH)/bin" go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version"
