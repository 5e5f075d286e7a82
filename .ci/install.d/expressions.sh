# What templates, patterns and recurrences are compared with.
need python3-jinja2 ansible-core python3-dateutil default-jdk-headless
