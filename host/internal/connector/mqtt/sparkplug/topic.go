package sparkplug

import (
	"errors"
	"fmt"
	"strings"
)

// Namespace is the first level of a Sparkplug B topic.
const Namespace = "spBv1.0"

// maxName bounds a topic, which is part of a key in the store, and a tag's name.
const maxName = 1024

// Verbs are the types of message that an edge node sends. Those that start with D have a level for the device.
var Verbs = [...]string{"NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH"}

type kind uint8

const (
	// forOthers are commands, and the states of host applications.
	forOthers kind = iota
	isBirth
	isData
	isDeath
)

// An address names a device, or with none the node itself.
type address struct{ group, node, device string }

func (a address) String() string {
	return strings.TrimSuffix(a.group+"/"+a.node+"/"+a.device, "/")
}

func parseAddress(text string) (a address) {
	a.group, text, _ = strings.Cut(text, "/")
	a.node, a.device, _ = strings.Cut(text, "/")
	return a
}

var errTopic = errors.New("the topic is not of the form " + Namespace + "/group/NDATA/node or " + Namespace +
	"/group/DDATA/node/device; read other messages with another input")

func parseTopic(topic string) (k kind, a address, err error) {
	namespace, rest, _ := strings.Cut(topic, "/")
	group, rest, _ := strings.Cut(rest, "/")
	verb, rest, hasNode := strings.Cut(rest, "/")
	node, device, hasDevice := strings.Cut(rest, "/")
	switch {
	case namespace == "STATE", namespace == Namespace && group == "STATE" && !hasNode: // Before 3.0, and since.
		return forOthers, a, nil
	case namespace != Namespace:
		return k, a, errTopic
	case len(topic) > maxName:
		return k, a, fmt.Errorf("the topic has more than %d bytes; give the node shorter names", maxName)
	}
	switch verb {
	case "NCMD", "DCMD":
		return forOthers, a, nil
	case "NBIRTH", "DBIRTH":
		k = isBirth
	case "NDATA", "DDATA":
		k = isData
	case "NDEATH", "DDEATH":
		k = isDeath
	default:
		return k, a, errTopic
	}
	if group == "" || node == "" || hasDevice != (verb[0] == 'D') || hasDevice && device == "" ||
		strings.Contains(device, "/") {
		return forOthers, a, errTopic
	}
	return k, address{group, node, device}, nil
}
