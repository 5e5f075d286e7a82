# A real Keystone and Neutron, and network namespaces with real NAT.
need python3-keystone python3-neutron curl jq iproute2 nftables conntrack util-linux
