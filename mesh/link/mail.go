package link

import (
	"time"

	"opsmesh/fsm"
	"opsmesh/fsm/conceal"
	"opsmesh/fsm/spec/eventdata"
)

// vet keeps out of the log a node's bad JSON, its secrets, and the times that can be read but not written.
func vet(letters []fsm.Letter, seal conceal.Sealer) []fsm.Letter {
	for _, letter := range letters {
		if result := letter.Report.Result; result != nil {
			if _, err := result.Started.MarshalText(); err != nil {
				result.Started = time.Time{}
			}
		}
		e := letter.Event
		if e == nil {
			continue
		}
		e.At = time.Time{}
		data, err := eventdata.Check(e.Data)
		if err == nil {
			data, err = conceal.Admit(data, seal, e.Secret...)
		}
		if e.Data, e.Fault = data, ""; err != nil {
			e.Data, e.Fault = nil, err.Error()
		}
	}
	return letters
}
