package helm

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

const (
	schemaLocation = "file:///values.schema.json"
	// anyValue is a schema that accepts everything. It stands in for those that are not read.
	anyValue = "file:///any-value.json"
)

// valuesSchema is the values.schema.json of a chart or subchart, with the values that it is about.
type valuesSchema struct {
	chart  string
	text   []byte
	values map[string]any
}

// chartTree is a chart of either version of Helm.
type chartTree[C any] interface {
	Name() string
	Dependencies() []C
}

func schemasOf[C chartTree[C]](c C, values map[string]any, schemaOf func(C) []byte) (schemas []valuesSchema) {
	if text := schemaOf(c); len(text) > 0 {
		schemas = append(schemas, valuesSchema{c.Name(), text, values})
	}
	for _, subchart := range c.Dependencies() {
		if own, found := values[subchart.Name()].(map[string]any); found {
			schemas = append(schemas, schemasOf(subchart, own, schemaOf)...)
		}
	}
	return schemas
}

// compiledSchema is all of a schema that does not depend on another file or URL.
type compiledSchema struct {
	*jsonschema.Schema
	// unread is the first of those that it refers to, or "".
	unread string
}

func (s valuesSchema) check(out *job.Output) error {
	key := sha256.Sum256(s.text)
	schema, found := compiledSchemas.Get(key)
	if !found {
		var err error
		if schema, err = parseSchema(s.text); err != nil {
			return err
		}
		compiledSchemas.Add(key, schema, len(s.text))
	}
	if schema.unread != "" {
		out.Warnf("the schema of chart %s refers to %s, which is not read; the values are checked against the rest",
			s.chart, redact.Text(schema.unread))
	}
	if invalid, found := errors.AsType[*jsonschema.ValidationError](schema.Validate(s.values)); found {
		return errors.New(strings.Join(violations(invalid, s.values), "; "))
	}
	return nil
}

func parseSchema(text []byte) (schema compiledSchema, err error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return schema, err
	}
	schema.Schema, err = compileSchema(document)
	if unread, found := errors.AsType[*jsonschema.LoadURLError](err); found {
		schema.unread = unread.URL
		dropExternalReferences(document)
		schema.Schema, err = compileSchema(document)
	}
	return schema, err
}

func compileSchema(document any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	err := errors.Join(compiler.AddResource(schemaLocation, document), compiler.AddResource(anyValue, true))
	if err != nil {
		return nil, fmt.Errorf("adding the schema: %w", err)
	}
	return compiler.Compile(schemaLocation)
}

// violations lists the innermost causes, without the offending text, which may be a password.
func violations(invalid *jsonschema.ValidationError, values map[string]any) []string {
	if len(invalid.Causes) == 0 {
		value, _ := valueAt(values, invalid.InstanceLocation).(string)
		return []string{redact.Text(invalid.Error(), value)}
	}
	var all []string
	for _, cause := range invalid.Causes {
		all = append(all, violations(cause, values)...)
	}
	return all
}

// dropExternalReferences lets any value pass where the schema refers to another
// document. The result never refuses values that the whole schema could accept.
func dropExternalReferences(document any) {
	all := subschemas(document)
	for _, schema := range all {
		if draft, _ := schema["$schema"].(string); !strings.Contains(draft, "json-schema.org/") {
			delete(schema, "$schema")
		}
		ref, _ := schema["$ref"].(string)
		file, _, _ := strings.Cut(ref, "#")
		embedded := slices.ContainsFunc(all, func(other map[string]any) bool {
			id, _ := other["$id"].(string)
			return id == file || strings.HasSuffix(id, "/"+file)
		})
		if file != "" && !embedded {
			schema["$ref"] = anyValue
		}
	}
	incomplete := func(schema any) bool { return usesAnyValue(document, schema, map[string]bool{}) }
	// Under these keywords, a schema that accepts more makes the whole refuse more.
	for _, schema := range all {
		if incomplete(schema["not"]) {
			schema["not"] = map[string]any{"not": map[string]any{"$ref": anyValue}}
		}
		if incomplete(schema["if"]) {
			delete(schema, "then")
			delete(schema, "else")
		}
		if incomplete(schema["oneOf"]) {
			schema["anyOf"] = schema["oneOf"]
			delete(schema, "oneOf")
		}
		if schema["unevaluatedProperties"] != nil && incomplete(schema) {
			delete(schema, "unevaluatedProperties")
		}
	}
}

// usesAnyValue also follows references within the document, each once.
func usesAnyValue(document, schema any, seen map[string]bool) bool {
	return slices.ContainsFunc(subschemas(schema), func(inner map[string]any) bool {
		ref, _ := inner["$ref"].(string)
		if ref == "" || seen[ref] {
			return false
		}
		seen[ref] = true
		pointer, err := jsonpointer.New(strings.TrimPrefix(ref, "#"))
		if err != nil {
			return true // It is anyValue, or a name that may lead there.
		}
		target, _, _ := pointer.Get(document) // The compiler reports one that leads nowhere.
		return usesAnyValue(document, target, seen)
	})
}

// subschemas returns a schema, or each of a list, and all schemas inside.
func subschemas(value any) (all []map[string]any) {
	inner, _ := value.([]any)
	if schema, isSchema := value.(map[string]any); isSchema {
		all = append(all, schema)
		for keyword, child := range schema {
			switch keyword {
			case "const", "default", "enum", "examples":
			case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
				byName, _ := child.(map[string]any)
				inner = slices.AppendSeq(inner, maps.Values(byName))
			default:
				inner = append(inner, child)
			}
		}
	}
	for _, child := range inner {
		all = append(all, subschemas(child)...)
	}
	return all
}
