package kustomize

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

// collect adds a built object to the output. Kustomize makes JSON by writing YAML and
// reading that again, which takes a third of a build, so an unchanged object is spared it.
func (b *build) collect(object *resource.Resource) error {
	file := job.Display(b.rootFile)
	// No manifest starts with a zero byte, so this is never the digest of one.
	text := job.Digest(sha256.Sum256(appendNode([]byte{0}, object.YNode())))
	if data, known := b.out.Decoded[text]; known {
		return b.out.Append(job.Object{JSON: data, File: file, Text: text})
	}
	data, err := object.MarshalJSON()
	if err != nil {
		return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), b.explain(err))
	}
	if err := b.out.Decode(file, data, text); err != nil {
		return fmt.Errorf("%w (in the built %s %s)", err, object.GetKind(), object.GetName())
	}
	return nil
}

// appendNode spells all that the YAML encoder reads of a node, so that no other node gives the same bytes.
func appendNode(to []byte, node *yaml.Node) []byte {
	for _, number := range []uint64{uint64(node.Kind), uint64(node.Style), uint64(len(node.Content))} {
		to = binary.AppendUvarint(to, number)
	}
	for _, text := range []string{node.Tag, node.Value, node.Anchor, node.HeadComment, node.LineComment, node.FootComment} {
		to = binary.AppendUvarint(to, uint64(len(text)))
		to = append(to, text...)
	}
	for _, child := range node.Content {
		to = appendNode(to, child)
	}
	return to
}
