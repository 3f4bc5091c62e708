package job

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gitopsd/gitopsd/internal/platform/charset"
	"github.com/gitopsd/gitopsd/internal/source/manifest"
)

// Collector gathers a job's objects and holds them to the output limit.
type Collector struct {
	Output
	Limits manifest.Limits
	// Decoded, which may be nil, is Host.Decoded. A commit changes few of a source's objects, and the others need no parsing.
	Decoded map[Digest][]byte
	size    int64
}

// Add decodes the objects in one piece of output.
func (c *Collector) Add(file string, data []byte) error {
	text := Digest(sha256.Sum256(data))
	if object, known := c.Decoded[text]; known {
		return c.Append(Object{JSON: object, File: file, Text: text})
	}
	return c.Decode(file, data, text)
}

// Decode is Add for output that Decoded lacks under this digest.
func (c *Collector) Decode(file string, data []byte, text Digest) error {
	objects, err := c.Limits.Objects(file, data)
	if err != nil {
		return err
	}
	if len(objects) > 1 {
		text = Digest{}
	}
	for _, object := range objects {
		if err := c.Append(Object{JSON: object, File: file, Text: text}); err != nil {
			return err
		}
	}
	return nil
}

// Append adds an object that has been decoded.
func (c *Collector) Append(object Object) error {
	c.size += int64(len(object.JSON))
	if c.size > c.Limits.Size {
		return fmt.Errorf("%s: the rendered manifests are larger than the limit of %d bytes (limits.render.size)",
			object.File, c.Limits.Size)
	}
	c.Objects = append(c.Objects, object)
	return nil
}

// PlainText returns a YAML or JSON file's content, decrypted if it is encrypted.
func PlainText(host Host, file File, limits manifest.Limits) ([]byte, error) {
	if errors.Is(limits.Check(file.Name, charset.ToUTF8(file.Data)), manifest.ErrEncrypted) {
		return host.Decrypt(Encrypted{File: file})
	}
	return file.Data, nil
}

// Warnf adds a warning, unless it is there already.
func (o *Output) Warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(o.Warnings, warning) {
		o.Warnings = append(o.Warnings, warning)
	}
}

// Display rewrites the absolute paths in a text as the repository's users know them.
func Display(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, Root+"/", ""), Root, ".")
}

// Split separates an absolute, clean path into its top-level folder and the rest.
func Split(absolute string) (mount, relative string) {
	first, rest, _ := strings.Cut(strings.TrimPrefix(absolute, "/"), "/")
	if rest == "" {
		rest = "."
	}
	return "/" + first, rest
}
