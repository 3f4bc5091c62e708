package store

import (
	"bytes"
	"errors"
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
	result, old, edited, err := decodeThree[map[string]jsontext.Value](stored, before, after)
	if err != nil {
		return nil, err
	}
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
	originals, old, edited, err := decodeThree[[]jsontext.Value](stored, before, after)
	if err != nil || len(originals) != len(old) {
		return after, err
	}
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

func decodeThree[T any](a, b, c jsontext.Value) (x, y, z T, err error) {
	options := kube.JSONOptions
	err = errors.Join(json.Unmarshal(a, &x, options), json.Unmarshal(b, &y, options), json.Unmarshal(c, &z, options))
	return x, y, z, err
}

func starts(value jsontext.Value, first byte) bool { return len(value) > 0 && value[0] == first }
