package pipeline

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Describe names a value of a Table for a message.
func Describe(value any) string {
	switch v := value.(type) {
	case string:
		return strconv.Quote(v)
	case Table:
		return "a table"
	case []any:
		return "a list"
	case time.Time:
		return "a date or time"
	}
	return fmt.Sprint(value)
}

// AsText reads a value of a Table as text.
func AsText(value any) (string, error) {
	switch v := value.(type) {
	case string:
		return v, nil
	case Table, []any:
		return "", fmt.Errorf("expected text, not %s", Describe(value))
	}
	return "", fmt.Errorf("expected text, not %s; put it in quotes", Describe(value))
}

// AsInt reads a whole number, which may be written as text.
func AsInt(value any) (int64, error) {
	switch v := value.(type) {
	case int64:
		return v, nil
	case float64:
		if v == math.Trunc(v) && math.Abs(v) <= 1<<53 {
			return int64(v), nil
		}
	case string:
		if n, err := strconv.ParseInt(strings.TrimSpace(v), 10, 64); err == nil {
			return n, nil
		}
	}
	return 0, fmt.Errorf("expected a whole number, not %s", Describe(value))
}

// AsFloat reads a finite number, which may be written as text.
func AsFloat(value any) (float64, error) {
	f := math.NaN()
	switch v := value.(type) {
	case int64:
		f = float64(v)
	case float64:
		f = v
	case string:
		if parsed, err := strconv.ParseFloat(strings.TrimSpace(v), 64); err == nil {
			f = parsed
		}
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, fmt.Errorf("expected a number, not %s", Describe(value))
	}
	return f, nil
}

// AsBool reads true or false, which may be written as text.
func AsBool(value any) (bool, error) {
	switch v := value.(type) {
	case bool:
		return v, nil
	case string:
		if b, err := strconv.ParseBool(strings.TrimSpace(v)); err == nil {
			return b, nil
		}
	}
	return false, fmt.Errorf("expected true or false, not %s", Describe(value))
}

// AsList reads a list, or a Document's [[tables]]. Any other value stands for a list of one.
func AsList(value any) []any {
	switch v := value.(type) {
	case []any:
		return v
	case []map[string]any:
		list := make([]any, len(v))
		for i, table := range v {
			list[i] = table
		}
		return list
	}
	return []any{value}
}
