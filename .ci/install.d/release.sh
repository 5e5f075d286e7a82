# A Debian root that the package's tests boot. Its apt has no sources, so nothing in it looks for a mirror.
need mmdebstrap systemd-container iproute2 util-linux
machine="$HOME/.cache/opsmesh-machine"
if [ ! -d "$machine" ]; then
  rm -rf "$machine.part"
  mkdir -p "$machine.part"
  mapfile -t sources < <(find /etc/apt -name sources.list -o -name debian.sources)
  mmdebstrap --quiet --variant=apt --dpkgopt=force-unsafe-io --include=systemd-sysv,dbus,iproute2,curl,ansible-core,python3-apt \
    --customize-hook='rm -f "$1"/etc/apt/sources.list "$1"/etc/apt/sources.list.d/* "$1"/etc/resolv.conf "$1"/etc/hostname' \
    "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$machine.part" "${sources[@]}"
  mv "$machine.part" "$machine"
fi
