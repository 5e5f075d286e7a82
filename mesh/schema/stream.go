package schema

// ServersLine starts a line with a new value for HeaderServers, in a stream of events that reports its progress.
const ServersLine = `{"servers":"`
