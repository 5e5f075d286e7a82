# The race detector needs a C compiler.
need gcc libc6-dev curl

# Debian 12 has none of these.
tools="$HOME/.cache/opsmesh-tools"
[ -x "$tools/bin/just" ] && [ -x "$tools/bin/goreleaser" ] && [ -x "$tools/bin/golangci-lint" ] ||
  micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge just goreleaser golangci-lint=2.12.2
