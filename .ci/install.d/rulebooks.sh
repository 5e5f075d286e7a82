# A real Alertmanager, and the Python that source plugins run in.
need prometheus-alertmanager python3 ansible-core curl
