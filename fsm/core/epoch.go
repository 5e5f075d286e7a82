package core

// BeginEpoch starts a new epoch, so that no task id or stream position from before means anything.
func (l *Ledger) BeginEpoch(epoch uint64) { l.head.Epoch = epoch }
