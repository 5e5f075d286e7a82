# Debian 12 has neither of these.
tools="$HOME/.cache/opsmesh-tools"
[ -x "$tools/bin/just" ] && [ -x "$tools/bin/goreleaser" ] ||
  micromamba create --quiet --yes --prefix "$tools" --channel conda-forge just goreleaser
