package store

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestOverlay(t *testing.T) {
	// The field x stands for what the Go type does not know.
	for name, test := range map[string]struct{ stored, before, after, want string }{
		"an edit keeps unknown neighbours": {`{"a":{"b":1,"x":1},"x":2}`, `{"a":{"b":1}}`, `{"a":{"b":2}}`, `{"a":{"b":2,"x":1},"x":2}`},
		"an explicit zero stays":           {`{"a":false,"b":1}`, `{"b":1}`, `{"b":2}`, `{"a":false,"b":2}`},
		"an implied zero is not added":     {`{"b":1}`, `{"a":"","b":1}`, `{"a":"","b":2}`, `{"b":2}`},
		"a removed field goes whole":       {`{"a":{"b":1,"x":1},"x":2}`, `{"a":{"b":1}}`, `{}`, `{"x":2}`},
		"a seemingly empty object fills":   {`{"a":{"x":1}}`, `{}`, `{"a":{"b":1}}`, `{"a":{"b":1,"x":1}}`},
		"null becomes an object":           {`{"a":null}`, `{}`, `{"a":{"b":1}}`, `{"a":{"b":1}}`},
		"large numbers stay exact":         {`{"b":1,"x":9007199254740993}`, `{"b":1}`, `{"b":2}`, `{"b":2,"x":9007199254740993}`},
		"an item that moves is known":      {`[{"a":1,"x":1},{"a":2,"x":2}]`, `[{"a":1},{"a":2}]`, `[{"a":2},{"a":3}]`, `[{"a":2,"x":2},{"a":3}]`},
		"an item with a twin is edited":    {`[{"a":1,"x":1},{"a":1,"x":2}]`, `[{"a":1},{"a":1}]`, `[{"a":3},{"a":1}]`, `[{"a":3,"x":1},{"a":1,"x":2}]`},
		"an item is edited in its place":   {`[{"a":1,"x":1},{"a":2,"x":2}]`, `[{"a":1},{"a":2}]`, `[{"a":1},{"a":3}]`, `[{"a":1,"x":1},{"a":3,"x":2}]`},
	} {
		if got, err := overlay([]byte(test.stored), []byte(test.before), []byte(test.after)); string(got) != test.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, test.want)
		}
	}
}

// known plays a Go type of the API, and whole the same type of a later release.
type (
	known struct {
		Text  string  `json:"text,omitempty"`
		Child *known  `json:"child,omitempty"`
		Items []known `json:"items,omitempty"`
	}
	whole struct {
		Text    string  `json:"text,omitempty"`
		Child   *whole  `json:"child,omitempty"`
		Items   []whole `json:"items,omitempty"`
		Unknown int     `json:"unknown"`
	}
)

func drawWhole(t *rapid.T, depth int) whole {
	value := whole{Text: rapid.SampledFrom([]string{"", "a", "b", "<"}).Draw(t, "text"), Unknown: rapid.IntRange(1, 99).Draw(t, "unknown")}
	if depth > 0 {
		if rapid.Bool().Draw(t, "has a child") {
			value.Child = new(drawWhole(t, depth-1))
		}
		for range rapid.IntRange(0, 3).Draw(t, "items") {
			value.Items = append(value.Items, drawWhole(t, depth-1))
		}
	}
	return value
}

func encode(t *rapid.T, value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func as[T any](t *rapid.T, value any) (result T) {
	if err := json.Unmarshal(encode(t, value), &result); err != nil {
		t.Fatal(err)
	}
	return result
}

func overlaid(t *rapid.T, stored whole, after known) whole {
	result, err := overlay(encode(t, stored), encode(t, as[known](t, stored)), encode(t, after))
	if err != nil {
		t.Fatal(err)
	}
	return as[whole](t, result)
}

func TestAnOverlayReadsBackAsTheEditedValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored, after := drawWhole(t, 2), as[known](t, drawWhole(t, 2))
		result := overlaid(t, stored, after)
		if got := as[known](t, result); !reflect.DeepEqual(got, after) || result.Unknown != stored.Unknown {
			t.Fatalf("got %s, want %s", encode(t, result), encode(t, after))
		}
	})
}

func TestOneEditAnywhereLosesNoUnknownField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stored := drawWhole(t, 3)
		want := as[whole](t, stored)
		node := &want
		for len(node.Items) > 0 && rapid.Bool().Draw(t, "deeper") {
			node = &node.Items[rapid.IntRange(0, len(node.Items)-1).Draw(t, "index")]
		}
		// Items that differ only in unknown fields cannot be told apart once they move.
		for i := range node.Items {
			node.Items[i].Text += strings.Repeat("!", i+1)
		}
		stored = as[whole](t, want)

		switch rapid.IntRange(0, 3).Draw(t, "edit") {
		case 0:
			node.Text = "edited"
		case 1:
			node.Child = nil
		case 2:
			node.Items = slices.Insert(node.Items, rapid.IntRange(0, len(node.Items)).Draw(t, "place"), whole{Text: "new"})
		case 3:
			node.Items = node.Items[min(1, len(node.Items)):]
		}
		if got := overlaid(t, stored, as[known](t, want)); string(encode(t, got)) != string(encode(t, want)) {
			t.Fatalf("from %s\ngot  %s\nwant %s", encode(t, stored), encode(t, got), encode(t, want))
		}
	})
}
