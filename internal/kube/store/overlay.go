package store

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gitopsd/gitopsd/internal/kube"
)

// overlay makes in `stored` the edits that turn `before` into `after`. Before
// is stored as a Go type saw it, so it lacks unknown fields and explicit zero
// values; both stay in the result as they were. Nil stands for an absent value.
func overlay(stored, before, after jsontext.Value) (jsontext.Value, error) {
	switch {
	case bytes.Equal(before, after):
		return stored, nil
	case starts(stored, '{') && starts(after, '{'):
		return overlayObject(stored, before, after)
	case starts(stored, '[') && starts(before, '[') && starts(after, '['):
		return overlayList(stored, before, after)
	default:
		return after, nil
	}
}

func overlayObject(stored, before, after jsontext.Value) (jsontext.Value, error) {
	if !starts(before, '{') {
		before = jsontext.Value("{}")
	}
	parts, err := splitEach(stored, before, after)
	if err != nil {
		return nil, err
	}
	result, old, edited := byName(parts[0]), byName(parts[1]), byName(parts[2])
	for key := range old {
		if edited[key] == nil {
			delete(result, key)
		}
	}
	for key, value := range edited {
		merged, err := overlay(result[key], old[key], value)
		if err != nil {
			return nil, err
		}
		if merged != nil {
			result[key] = merged
		}
	}
	return json.Marshal(result, kube.JSONOptions, json.Deterministic(true))
}

// overlayList knows an item again by its content, wherever it moved. An item
// with new content is taken for an edit of the one whose place it has.
func overlayList(stored, before, after jsontext.Value) (jsontext.Value, error) {
	parts, err := splitEach(stored, before, after)
	if err != nil || len(parts[0]) != len(parts[1]) {
		return after, err
	}
	originals, old, edited := parts[0], parts[1], parts[2]
	result := slices.Clone(edited)
	// Each stored item is used once, and those that stay in place come first.
	stays := func(i int) bool { return i < len(old) && i < len(edited) && bytes.Equal(old[i], edited[i]) }
	places := map[string][]int{}
	for i, item := range old {
		if stays(i) {
			result[i] = originals[i]
		} else {
			places[string(item)] = append(places[string(item)], i)
		}
	}
	var fresh []int
	for i, item := range edited {
		switch from := places[string(item)]; {
		case stays(i):
		case len(from) > 0:
			result[i], originals[from[0]] = originals[from[0]], nil
			places[string(item)] = from[1:]
		default:
			fresh = append(fresh, i)
		}
	}
	for _, i := range fresh {
		if len(old) == len(edited) && originals[i] != nil {
			result[i], err = overlay(originals[i], old[i], edited[i])
			if err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(result, kube.JSONOptions, json.Deterministic(true))
}

// splitEach returns the items of each list, or the names and values of each object in turn.
// They are parts of the input, since a copy at every level would be most of a write's cost.
func splitEach(values ...jsontext.Value) ([][]jsontext.Value, error) {
	parts := make([][]jsontext.Value, len(values))
	decoder := &jsontext.Decoder{}
	for i, value := range values {
		decoder.Reset(bytes.NewBuffer(value), kube.JSONOptions)
		if _, err := decoder.ReadToken(); err != nil {
			return nil, err
		}
		for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
			part, err := decoder.ReadValue()
			if err != nil {
				return nil, err
			}
			end := int(decoder.InputOffset())
			parts[i] = append(parts[i], value[end-len(part):end])
		}
	}
	return parts, nil
}

func byName(members []jsontext.Value) map[string]jsontext.Value {
	fields := make(map[string]jsontext.Value, len(members)/2)
	for member := range slices.Chunk(members, 2) {
		name, _ := jsontext.AppendUnquote(nil, member[0]) // The decoder has read it as a string.
		fields[string(name)] = member[1]
	}
	return fields
}

func starts(value jsontext.Value, first byte) bool { return len(value) > 0 && value[0] == first }
