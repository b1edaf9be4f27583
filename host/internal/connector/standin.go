package connector

import (
	"fmt"

	"github.com/brume-edge/brume/host/internal/config/pipeline"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// A StandIn tells `brume test` how to imitate an input. With the zero value, a case's messages have no metadata.
type StandIn struct {
	// Keys lists which of topic, key and partition a case may give its messages.
	Keys []string
	// Topics is the option that lists the topics. Its variables must be set, unlike those that say where to connect.
	Topics string
	// Example is what a first case needs besides its messages.
	Example string
	// Describe returns the metadata of messages sent to the address, and their source, or nil for the input's name.
	// An OptionError blames a key of the case.
	Describe func(Address) (*record.Source, record.Meta, error)
	// Offset names the item of that metadata that is to count the source's messages from 0.
	Offset string
	// Format fills in what the input's options tell of its format.
	Format func(options pipeline.Table, format record.Format) record.Format
	// Generate is set for an input that makes up its messages, and so runs for real. It changes
	// the options so that it does not wait, and takes now as the time.
	Generate func(options pipeline.Table, now int64)
}

// An Address is where a case says that its messages come from.
type Address struct {
	// Topics are the input's. Topic defaults to the only one, if that is no pattern.
	Topics []string
	Topic  string
	// Key is nil if the case gives none.
	Key       []byte
	Partition int64
	// File is the file that the case sends, as the case names it.
	File string
}

// LocalHeader returns metadata that actors can read, and that outputs do not send on.
func LocalHeader(name, value string) record.Header {
	return record.Header{Name: name, Value: []byte(value), Local: true}
}

// Texts returns an unchecked option, which may be one value or a list, as texts.
func Texts(option any) (list []string) {
	for _, item := range pipeline.AsList(option) {
		if item != nil {
			list = append(list, fmt.Sprint(item))
		}
	}
	return list
}
