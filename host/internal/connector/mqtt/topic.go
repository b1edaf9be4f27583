package mqtt

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/connector/mqtt/wire"
)

// The names of the metadata that the input gives each message.
const (
	metaTopic    = "mqtt_topic"
	metaQoS      = "mqtt_qos"
	metaRetained = "mqtt_retained"
)

// checkTopic says why nothing can be published to topic.
func checkTopic(topic string) error {
	if strings.ContainsAny(topic, "+#") {
		return errors.New("holds a wildcard, which only a subscription may")
	}
	return checkText(topic)
}

func checkText(text string) error {
	switch {
	case text == "":
		return errors.New("is empty")
	case len(text) > wire.MaxString:
		return fmt.Errorf("is longer than MQTT's limit of %d bytes", wire.MaxString)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, forbidden):
		return errors.New("holds a control character or is not UTF-8")
	}
	return nil
}

// forbidden reports whether a broker may hang up on a string that holds r.
func forbidden(r rune) bool {
	return unicode.IsControl(r) || r >= 0xFDD0 && r <= 0xFDEF || r&0xFFFE == 0xFFFE
}

// appendEscaped writes as %XX the bytes that MQTT strings cannot hold, and the ASCII in reserved.
func appendEscaped(dst, text []byte, reserved string) []byte {
	const digits = "0123456789ABCDEF"
	for len(text) > 0 {
		plain := 0
		for plain < len(text) && text[plain] > '/' && text[plain] <= '~' {
			plain++
		}
		if dst, text = append(dst, text[:plain]...), text[plain:]; len(text) == 0 {
			break
		}
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 || forbidden(r) || strings.ContainsRune(reserved, r) {
			for _, b := range text[:size] {
				dst = append(dst, '%', digits[b>>4], digits[b&0xF])
			}
		} else {
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// escapeLevel keeps substituted text within its level of a topic. Only a whole received topic keeps its levels.
func escapeLevel(topic, text []byte, source string) []byte {
	// Topics that start with $ are the broker's own.
	if len(topic) == 0 && len(text) > 0 && text[0] == '$' {
		topic, text = append(topic, "%24"...), text[1:]
	}
	switch source {
	case "@" + metaTopic, `meta("` + metaTopic + `")`, `metadata("` + metaTopic + `")`:
		return appendEscaped(topic, text, "+#")
	}
	return appendEscaped(topic, text, "+#/%")
}
