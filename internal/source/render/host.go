package render

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gitopsd/gitopsd/internal/platform/redact"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
	"github.com/gitopsd/gitopsd/internal/source/render/job"
)

const (
	// maxMounts bounds the fetches that one kustomization can cause.
	maxMounts       = 100
	downloadTimeout = time.Minute
	maxRedirects    = 10
	// downloadLifetime is how long a rendering that read a URL is reused.
	downloadLifetime = time.Hour
)

// Open implements job.Host.
func (s *session) Open(paths ...string) (nodes []job.Node, err error) {
	for _, absolute := range paths {
		node, known := s.opened[absolute]
		if !known {
			if node, err = s.open(absolute); err != nil {
				return nil, err
			}
			s.opened[absolute] = node
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (s *session) open(absolute string) (job.Node, error) {
	in, name, err := s.mounted(absolute)
	if err != nil {
		return job.Node{}, err
	}
	resolved, kind, err := in.Stat(name)
	if err != nil || kind == files.Missing {
		return job.Node{}, err
	}
	mount, _ := job.Split(path.Clean(absolute))
	node := job.Node{Path: path.Join(mount, resolved), IsDir: kind == files.Dir}
	if !node.IsDir {
		node.Data, err = in.ReadContent(resolved)
	}
	return node, err
}

func (s *session) mounted(absolute string) (*reading, string, error) {
	mount, name := job.Split(path.Clean(absolute))
	if s.mounts[mount] == nil {
		return nil, "", fmt.Errorf("a reference to %s leads outside the repository", path.Base(absolute))
	}
	return s.mounts[mount], name, nil
}

// Decoded implements job.Host. The output is that of the same source of the same Application, so it tells of no other.
func (s *session) Decoded() map[job.Digest][]byte {
	if s.earlier == nil || s.request.Hard {
		return nil
	}
	decoded := make(map[job.Digest][]byte, len(s.earlier.objects))
	for _, object := range s.earlier.objects {
		if object.text != (job.Digest{}) {
			decoded[object.text] = object.JSON
		}
	}
	return decoded
}

// Mount implements job.Host.
func (s *session) Mount(repoURL, revision string) (string, error) {
	if len(s.mounts) > maxMounts {
		return "", fmt.Errorf("there are more than %d remote bases", maxMounts)
	}
	in, err := s.readReference(origin{RepoURL: repoURL, Version: revision, Project: s.request.Project})
	if err != nil {
		return "", fmt.Errorf("remote base %s: %w", redact.Text(repoURL), err)
	}
	mount := fmt.Sprintf("/%s#%d", path.Base(repoURL), slices.Index(s.readings, in))
	mount = strings.NewReplacer("@", "-", ":", "-", "..", "-").Replace(mount) // Kustomize must not take it for an address.
	s.mounts[mount] = in
	return mount, nil
}

// Download implements job.Host. It sends no credentials, and the project must permit the URL.
func (s *session) Download(url, setting string) ([]byte, error) {
	name := redact.Text(url)
	schemes := strings.Fields(strings.ReplaceAll(strings.ToLower(s.options.engines.Value(setting)), ",", " "))
	if scheme, _, _ := strings.Cut(strings.ToLower(url), "://"); scheme != "http" && scheme != "https" {
		return nil, fmt.Errorf("%s: the scheme %s needs a Helm plugin or leaves the repository", name, scheme)
	} else if !slices.Contains(schemes, scheme) {
		return nil, fmt.Errorf("%s: files are read from URLs only if %s in argocd-cm lists %s", name, setting, scheme)
	}
	permitted := origin{RepoURL: url}.permitted
	if err := permitted(s.request); err != nil {
		return nil, s.Transient(fmt.Errorf("%s: %w", name, err))
	}
	s.out.permits = append(s.out.permits, permitted)
	s.out.expires = time.Now().Add(downloadLifetime)
	data, err := s.get(url, schemes)
	if err != nil {
		return nil, s.Transient(fmt.Errorf("%s: %w", name, redact.Error(err)))
	}
	return data, s.budget.Spend(name, int64(len(data)))
}

func (s *session) get(url string, schemes []string) ([]byte, error) {
	client := http.Client{Timeout: downloadTimeout, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if len(before) >= maxRedirects || !slices.Contains(schemes, next.URL.Scheme) {
			return errors.New("it redirects too often, or to a scheme that is not allowed")
		}
		return s.request.permit(next.URL.String())
	}}
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, s.budget.Left()+1))
}
