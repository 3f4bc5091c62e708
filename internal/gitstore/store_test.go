package gitstore

import "testing"

func TestAnotherReplicasCommitIsFetchedBeforeTheNextReadAndOnlyOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first, repo := w.commit(files{"a": "1"}), w.repo()
	w.resolves(repo, "main", first)
	second := w.commit(files{"a": "2"})

	w.store.Expect(w.name, "main", first)
	w.resolves(repo, "main", first)
	w.store.Expect(w.name, "main", second)
	w.resolves(repo, "main", second)

	// A replica that is behind costs one fetch, however many Applications it has.
	w.store.Expect(w.name, "main", first)
	w.resolves(repo, "main", second)
	before := w.origin.Requests()
	w.store.Expect(w.name, "main", first)
	if commit, known := repo.Known("main"); !known || commit != second || w.origin.Requests() != before {
		t.Errorf("got %s, %v after %d more requests", commit, known, w.origin.Requests()-before)
	}
}
