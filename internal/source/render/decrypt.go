package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/gitopsd/gitopsd/internal/api/object"
	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
	"github.com/gitopsd/gitopsd/internal/source/sops"
)

// secrets is the plain text that a session has handed out.
type secrets struct {
	// files holds each answer of Decrypt, by a digest of the question. A job may ask several times.
	files map[string][]byte
	// confined values go only into Secrets, which are masked anyway. Loose ones may turn up in any object.
	confined, loose []string
}

func (s *secrets) forms() []string { return redact.Forms(slices.Concat(s.confined, s.loose)) }

// Decrypt implements job.Host.
func (s *session) Decrypt(file job.Encrypted) ([]byte, error) {
	key := digestOf(fmt.Sprint(file.Name, file.IntoSecret), string(file.Data))
	if plain, known := s.secrets.files[key]; known {
		return plain, nil
	}
	plain, err := s.decrypt(file)
	if err != nil {
		s.refusal = fmt.Errorf("%s is encrypted with SOPS, and %w", file.Name, err)
		return nil, s.refusal
	}
	if s.secrets.files == nil {
		s.secrets.files = map[string][]byte{}
	}
	s.secrets.files[key] = plain
	return plain, nil
}

func (s *session) decrypt(file job.Encrypted) ([]byte, error) {
	switch limit := s.options.encryptedSize; {
	case s.request.Untrusted:
		return nil, ErrUntrusted
	case int64(len(file.Data)) > limit:
		return nil, fmt.Errorf("it is larger than the limit of %d bytes (%s)", limit, keyEncryptedSize)
	case s.request.WithoutKeys:
		s.Warnf("%s is encrypted with SOPS and was not read: its values are placeholders, "+
			"and an object whose kind is encrypted is left out", file.Name)
		return sops.StandIn(file.Name, file.Data)
	}
	keys := s.renderer.keysOf(s.request)
	digest := keys.Digest
	s.out.checks = append(s.out.checks, func(r *Renderer, request *Request) bool {
		return r.keysOf(request).Digest == digest
	})
	plain, err := sops.Decrypt(s.ctx, file.Name, file.Data, keys)
	if errors.Is(err, sops.ErrKMS) {
		return nil, s.Transient(err)
	}
	if file.IntoSecret || plain.OnlySecrets {
		s.secrets.confined = append(s.secrets.confined, plain.Values...)
	} else {
		s.secrets.loose = append(s.secrets.loose, plain.Values...)
	}
	return plain.Data, err
}

func (r *Renderer) keysOf(request *Request) *sops.Keyring {
	return sops.KeysOf(r.settings.Current(), request.Project)
}

// markDecrypted notes on each object where it holds plain text, so that those fields are never shown.
func (s *session) markDecrypted(rendered *job.Output) error {
	all := s.secrets.forms()
	if len(all) == 0 {
		return nil
	}
	s.out.confidential = all
	if !rendered.CopiesFields {
		s.out.confidential = redact.Forms(s.secrets.loose)
	}
	forSecrets, forOthers := redact.NewMarker(all), redact.NewMarker(s.out.confidential)
	for i := range rendered.Objects {
		obj, err := object.Decode(rendered.Objects[i].JSON)
		if err != nil {
			return fmt.Errorf("%s: %w", rendered.Objects[i].File, err)
		}
		marker := forOthers
		if obj.GroupVersionKind().GroupKind() == object.Secret {
			marker = forSecrets // Its labels and annotations may have been encrypted too.
		}
		if marker.Mark(obj) {
			rendered.Objects[i].JSON, _ = json.Marshal(obj.Object) // It was decoded from JSON.
			rendered.Objects[i].Text = job.Digest{}
		}
	}
	return nil
}

// Confidential returns the decrypted values that may stand outside Secrets, as redact.Forms.
func (r *Result) Confidential() (forms []string) {
	for _, out := range r.outputs {
		if out != nil {
			forms = append(forms, out.confidential...)
		}
	}
	return forms
}
