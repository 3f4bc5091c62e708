package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gitopsd/gitopsd/internal/api"
	"github.com/gitopsd/gitopsd/internal/api/giturl"
	"github.com/gitopsd/gitopsd/internal/app/project"
	"github.com/gitopsd/gitopsd/internal/app/resolve"
	"github.com/gitopsd/gitopsd/internal/appset"
	"github.com/gitopsd/gitopsd/internal/appset/generator"
	"github.com/gitopsd/gitopsd/internal/source/credentials"
	"github.com/gitopsd/gitopsd/internal/source/forge"
)

// Filter says which Applications a review may tell of.
type Filter func(*api.Application) bool

func everything(*api.Application) bool { return true }

// kindOf returns the kind of host on which a project asks for reviews, or "". The project may be nil.
func kindOf(p *api.AppProject) forge.Kind {
	if p == nil {
		return ""
	}
	return forge.Kind(strings.TrimSpace(p.Annotations[api.AnnotationReview]))
}

// follower is a revision of a repository that a project with reviews deploys.
type follower struct {
	project           *api.AppProject
	repoURL, revision string
}

// followers returns them by the normal form of their repository, sorted by project.
func (r *Reviewer) followers(visible Filter) map[string][]follower {
	projects := map[string]*api.AppProject{}
	for _, p := range r.store.Projects.List() {
		if kindOf(p) != "" {
			projects[p.Name], _ = resolve.EffectiveProject(r.store, p.Name) // Its Applications say why it is unreadable.
		}
	}
	if len(projects) == 0 {
		return nil
	}
	distinct := map[follower]bool{}
	for _, app := range r.store.Apps.List() {
		for _, source := range app.Spec.AllSources() {
			if p := projects[app.Spec.ProjectName()]; p != nil && source.InGit() && visible(app) {
				distinct[follower{p, source.RepoURL, source.TargetRevision}] = true
			}
		}
	}
	for _, set := range r.store.Sets.List() {
		uses, _ := generator.Declared(set.Spec.Generators) // The set's own status names what is malformed.
		for _, revision := range uses.Revisions {
			for _, member := range r.representatives(set) {
				if p := projects[member.Spec.Project]; p != nil && visible(member) {
					distinct[follower{p, revision.RepoURL, revision.Name}] = true
				}
			}
		}
	}
	all := map[string][]follower{}
	for f := range distinct {
		if project.PermitSource(f.project, f.repoURL) == nil {
			repository := giturl.Normalize(f.repoURL)
			all[repository] = append(all[repository], f)
		}
	}
	for _, followers := range all {
		slices.SortFunc(followers, func(a, b follower) int {
			return cmp.Or(cmp.Compare(a.project.Name, b.project.Name), cmp.Compare(a.repoURL, b.repoURL))
		})
	}
	return all
}

// members returns the Applications of a stored set.
func (r *Reviewer) members(set *api.ApplicationSet) []*api.Application {
	return slices.DeleteFunc(r.store.Apps.List(), func(app *api.Application) bool {
		return !metav1.IsControlledBy(app, set)
	})
}

// representatives returns Applications that show which projects a set deploys to, even while it has none.
func (r *Reviewer) representatives(set *api.ApplicationSet) []*api.Application {
	name := appset.FixedProject(set)
	if name == "" {
		return r.members(set)
	}
	meta := metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name}
	return []*api.Application{{ObjectMeta: meta, Spec: api.ApplicationSpec{Project: name}}}
}

// pull is an open pull request against a branch that is followed.
type pull struct {
	forge.PullRequest
	host                      forge.Client
	repository, defaultBranch string
	// baseCommit is the newest of the branch Base.
	baseCommit string
	// followers are those of that branch.
	followers []follower
}

// version is what a review was made from.
type version struct{ head, branch, base string }

func (p *pull) version() version { return version{p.HeadSHA, p.Base, p.baseCommit} }

func (v version) sameProposal(other version) bool {
	return v.head == other.head && v.branch == other.branch
}

// reaches reports whether a source at this revision sees the pull request once it is merged.
func (p *pull) reaches(repoURL, revision string) bool {
	return giturl.Follows(revision, p.Base, p.defaultBranch) && giturl.Normalize(repoURL) == p.repository
}

// openPulls lists the pull requests that get a review.
func (r *Reviewer) openPulls(ctx context.Context, repository string, followers []follower) ([]*pull, error) {
	// The branches are read first. After the listing, one might already have a pull request that is listed as open.
	tips := map[follower]string{}
	defaultBranch := "HEAD" // No branch has this name.
	var failure error
	for _, f := range followers {
		repo, err := r.config.Git.Repo(f.repoURL, f.project.Name)
		if err == nil {
			tips[f], err = repo.Resolve(ctx, f.revision)
		}
		if err != nil {
			failure = err
			delete(tips, f)
		} else if name, err := repo.DefaultBranch(ctx); err == nil {
			defaultBranch = name
		}
	}
	// A project that cannot read the repository has no part in its reviews.
	followers = slices.DeleteFunc(slices.Clone(followers), func(f follower) bool { return tips[f] == "" })
	if len(followers) == 0 {
		return nil, failure
	}
	host, err := r.logIn(repository, followers)
	if err != nil {
		return nil, err
	}
	listed, err := host.PullRequests(ctx, "")
	var pulls []*pull
	for _, request := range listed {
		p := &pull{PullRequest: request, host: host, repository: repository, defaultBranch: defaultBranch}
		for _, f := range followers {
			if p.reaches(f.repoURL, f.revision) {
				p.followers = append(p.followers, f)
				p.baseCommit = tips[f]
			}
		}
		if !p.FromFork && len(p.followers) > 0 {
			pulls = append(pulls, p)
		}
	}
	return pulls, err
}

// logIn takes the first credentials that serve for an API. Beside an SSH URL, those of its HTTPS form count too.
func (r *Reviewer) logIn(repository string, followers []follower) (forge.Client, error) {
	snapshot := r.store.Settings.Current()
	for _, f := range followers {
		for _, url := range []string{f.repoURL, "https://" + repository} {
			login, err := credentials.Find(snapshot, url, f.project.Name)
			if err == nil && cmp.Or(login.Password, login.BearerToken, login.GitHubApp.PrivateKey) != "" {
				return forge.ForRepository(kindOf(f.project), url, login, snapshot)
			}
		}
	}
	return nil, forge.ErrNoToken
}
