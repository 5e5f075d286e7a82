# Network namespaces and packet filters for the fault suite.
need iproute2 nftables util-linux
