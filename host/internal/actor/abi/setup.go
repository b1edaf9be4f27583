package abi

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

// encodeSetup returns the message for brume_configure.
func encodeSetup(cfg Config) ([]byte, error) {
	setup := map[string]any{"params": cfg.Params, "sources": cfg.Sources}
	if cfg.Untagged != nil {
		setup["untagged"] = cfg.Untagged
	}
	return appendParam(nil, setup, 0)
}

// appendParam encodes a value from a pipeline file, with tables in the order of their names.
func appendParam(dst []byte, param any, depth int) ([]byte, error) {
	switch p := param.(type) {
	case nil:
		return append(dst, kindNull), nil
	case string:
		return appendText(dst, p), nil
	case bool:
		return appendBool(dst, p), nil
	case int:
		return appendWord(dst, kindInt, uint64(p)), nil
	case int64:
		return appendWord(dst, kindInt, uint64(p)), nil
	case float64:
		return appendWord(dst, kindFloat, math.Float64bits(p)), nil
	case time.Time:
		if !time.Unix(0, p.UnixNano()).Equal(p) {
			return nil, fmt.Errorf("the time %s is not between 1678 and 2262; write it in quotes",
				p.Format(time.RFC3339))
		}
		return appendWord(dst, kindTime, uint64(p.UnixNano())), nil
	}
	if depth >= MaxDepth {
		return nil, errTooDeep
	}
	// Reflection admits named types, such as the pipeline's tables.
	var err error
	switch v := reflect.ValueOf(param); {
	case v.Kind() == reflect.Slice:
		dst = append(dst, kindList)
		for i := range v.Len() {
			if dst, err = appendParam(dst, v.Index(i).Interface(), depth+1); err != nil {
				return nil, err
			}
		}
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		names := v.MapKeys()
		slices.SortFunc(names, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		dst = append(dst, kindTable)
		for _, name := range names {
			dst = appendText(dst, name.String())
			if dst, err = appendParam(dst, v.MapIndex(name).Interface(), depth+1); err != nil {
				return nil, err
			}
		}
	default:
		return nil, fmt.Errorf("a %T cannot be passed to an actor", param)
	}
	return append(dst, kindEnd), nil
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, kindBool, 1)
	}
	return append(dst, kindBool, 0)
}
