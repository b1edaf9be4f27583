package main

import "github.com/brume-edge/brume/host/client"

// otherStretch names, for JSON and for people, what an operator's latency covers if that is not the operator itself.
func (x *ctlCLI) otherStretch(operator string) (name string, note [][]string) {
	table, _ := x.adapter.(client.Controller)
	if _, ok := table[operator].Adapter.(*client.Flink); !ok {
		return "", nil
	}
	return "source_to_input", [][]string{
		sentence("from the job's sources to this operator's input; Flink does not time the operator itself"),
	}
}
