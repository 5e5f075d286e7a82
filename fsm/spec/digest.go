package spec

import (
	"crypto/sha256"

	"opsmesh/fsm/core"
)

// Digest is what follows from a resource alone.
type Digest struct {
	Sum [sha256.Size]byte
	// Weight estimates the resource's memory.
	Weight  int
	Secrets []string
}

// Digest takes time in proportion to the resource's size.
func (r Resource) Digest() Digest {
	const stepWeight = 700
	stored := core.Encode(r)
	digest := Digest{Sum: sha256.Sum256(stored), Weight: 4 * len(stored), Secrets: r.Secrets()}
	if r.Workflow != nil {
		digest.Weight = 2*len(stored) + stepWeight*len(r.Workflow.Steps)
	}
	return digest
}

// Prepare works out the documents' digests, which must then not change.
func Prepare(documents *[]Document) {
	for i, document := range *documents {
		(*documents)[i].digest = new(document.Resource.Digest())
	}
}

// Digest gives that of the document's resource.
func (d Document) Digest() Digest {
	if d.digest != nil {
		return *d.digest
	}
	return d.Resource.Digest()
}
