package engine

import "slices"

// alignment keeps an input from running far ahead of the inputs that it merges with, its peers. Whatever it reads ahead
// piles up in the state of the actor that waits for them all.
type alignment struct {
	peers []*input
	// ahead lists the batches whose watermarks some peer has not reached, and lead counts their records.
	ahead []batchMark
	lead  int
}

// fileLead bounds the lead of one file over another. Both can be read at any time, so a lead would only add to state.
const fileLead = 2048

type batchMark struct {
	watermark int64
	records   int
}

func (p *alignment) addPeers(self *input, inputs []*input) {
	for _, in := range inputs {
		if in != self && !slices.Contains(p.peers, in) {
			p.peers = append(p.peers, in)
		}
	}
}

func (p *alignment) note(watermark int64, records int) {
	if len(p.peers) > 0 && records > 0 {
		p.ahead, p.lead = append(p.ahead, batchMark{watermark, records}), p.lead+records
	}
}

// WaitsFor returns the index of an input that this one is max_lead records ahead of, or -1. The slowest input never
// waits.
func (e *Engine) WaitsFor(index int) int {
	in := e.inputs[index]
	p := &in.alignment
	var slowest *input
	for _, peer := range p.peers {
		if !peer.finished && (slowest == nil || peer.watermark() < slowest.watermark()) {
			slowest = peer
		}
	}
	for len(p.ahead) > 0 && (slowest == nil || p.ahead[0].watermark <= slowest.watermark()) {
		p.ahead, p.lead = p.ahead[1:], p.lead-p.ahead[0].records
	}
	if len(p.ahead) == 0 {
		return -1
	}
	most := in.spec.MaxLead
	if in.spec.Component.ReadsFiles() && slowest.spec.Component.ReadsFiles() {
		most = min(most, fileLead)
	}
	if p.lead < most {
		return -1
	}
	return slices.Index(e.inputs, slowest)
}
