package render

import (
	"slices"

	"github.com/gitopsd/gitopsd/internal/source/git"
	"github.com/gitopsd/gitopsd/internal/source/render/files"
)

// reading is an input while it is being read.
type reading struct {
	*files.View
	input *input
}

// readSource opens one of the Application's sources, once.
func (s *session) readSource(position int) (*reading, error) {
	if i := slices.IndexFunc(s.readings, func(r *reading) bool { return r.input.source == position }); i >= 0 {
		return s.readings[i], nil
	}
	return s.read(&input{source: position, origin: originOf(s.request, position), version: s.versions[position]})
}

// readReference opens a repository or chart that the source leads to, once, if the project permits it.
func (s *session) readReference(from origin) (*reading, error) {
	same := func(r *reading) bool { return r.input.source == noSource && r.input.origin == from }
	if i := slices.IndexFunc(s.readings, same); i >= 0 {
		return s.readings[i], nil
	}
	if err := s.permit(from); err != nil {
		return nil, err
	}
	if s.request.Hard && from.inGit() {
		if err := s.renderer.refresh(s.ctx, from); err != nil {
			return nil, s.Transient(err)
		}
	}
	resolved, err := s.renderer.resolve(s.ctx, from, s.request.Hard)
	if err != nil {
		return nil, s.Transient(err)
	}
	return s.read(&input{source: noSource, origin: from, version: resolved})
}

func (s *session) read(in *input) (*reading, error) {
	tree, budget, err := s.tree(in)
	if err != nil {
		return nil, s.Transient(err)
	}
	r := &reading{files.NewView(tree, budget), in}
	s.readings = append(s.readings, r)
	return r, nil
}

func (s *session) tree(in *input) (files.Tree, *files.Budget, error) {
	if !in.origin.inGit() {
		content, err := s.renderer.artifacts.Load(s.ctx, in.archive)
		if err != nil {
			return nil, nil, err
		}
		if in.origin.Chart == "" && content.Files[chartFile] == nil {
			return files.InMemory(content.Files), s.budget, nil
		}
		// A packaged chart has been held to the larger limit for archives.
		return files.InMemory(content.Files), &files.Budget{Limit: s.options.sandbox.Memory, Setting: keyMemory}, nil
	}
	repository, err := s.renderer.git.open(in.origin.RepoURL, in.origin.Project)
	if err != nil {
		return nil, nil, err
	}
	tree, err := repository.tree(s.ctx, in.revision, s.permitSubmodule)
	if err == nil && s.request.Draft.edits(in.source) {
		in.drafted = true
		tree = files.Overlay(tree, s.request.Draft.Files)
	}
	return tree, s.budget, err
}

func (s *session) permitSubmodule(repoURL string) error {
	if !s.options.submodules {
		return git.ErrSkipSubmodule
	}
	return s.permit(origin{RepoURL: repoURL})
}

// permit asks the project now, and has it asked again whenever the output is reused.
func (s *session) permit(from origin) error {
	if err := from.permitted(s.request); err != nil {
		return s.Transient(err) // Not remembered, so that a change to the project counts at once.
	}
	if from.inGit() {
		if slices.Contains(s.out.repositories, from.RepoURL) {
			return nil
		}
		s.out.repositories = append(s.out.repositories, from.RepoURL)
	}
	s.out.permits = append(s.out.permits, from.permitted)
	return nil
}
