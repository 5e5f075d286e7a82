package fsm

// Future is an op of the next release.
var Future = define("test.future", func(*State, None) (None, error) { return None{}, nil }).Since(Level + 1)
