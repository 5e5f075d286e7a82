# Network namespaces, packet filters and disks for the fault suite.
need e2fsprogs iproute2 mount nftables util-linux
