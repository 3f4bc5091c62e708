package service

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api/rpc"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/server/rbac"
	"github.com/gitopsd/gitopsd/internal/source/git"
)

// RevisionQuery names a revision of one of an Application's Git sources.
type RevisionQuery struct {
	rpc.AppRef
	Revision string `json:"revision"`
	// SourceIndex counts from 0.
	SourceIndex int `json:"sourceIndex,omitempty"`
	// VersionID, if given, takes the sources from this entry of the history.
	VersionID *int64 `json:"versionId,omitempty"`
}

// Revision describes a commit.
type Revision struct {
	Commit  string      `json:"commit"`
	Author  string      `json:"author"`
	Date    metav1.Time `json:"date"`
	Message string      `json:"message"`
}

// RevisionMetadata returns a commit's author and message.
func (s Reports) RevisionMetadata(ctx context.Context, q RevisionQuery) (*Revision, error) {
	subject, err := s.subject(ctx, q.AppRef, rbac.Get)
	if err != nil {
		return nil, err
	}
	sources := subject.App.Spec.AllSources()
	if q.VersionID != nil {
		entry, err := historyEntry(subject.App, *q.VersionID)
		if err != nil {
			return nil, err
		}
		sources = entry.AllSources()
	}
	if q.SourceIndex < 0 || q.SourceIndex >= len(sources) || !sources[q.SourceIndex].InGit() {
		return nil, Errorf(InvalidArgument, "the Application has no Git source with the index %d", q.SourceIndex)
	}
	url := sources[q.SourceIndex].RepoURL
	if err := project.PermitSource(subject.Project, url); err != nil {
		return nil, Errorf(PermissionDenied, "%v", err)
	}
	repo, err := s.config.Git.Repo(url, subject.Project.Name)
	if err != nil {
		return nil, Errorf(InvalidArgument, "%v", err)
	}
	hash, err := repo.Resolve(ctx, q.Revision)
	if errors.Is(err, git.ErrUnknownRevision) {
		return nil, Errorf(NotFound, "%v", err)
	} else if err != nil {
		return nil, err
	}
	commit, err := repo.Commit(ctx, hash)
	if err != nil {
		return nil, err
	}
	return &Revision{
		Commit: hash, Author: commit.Author.String(), Date: metav1.NewTime(commit.Time), Message: commit.Message,
	}, nil
}
